"""Effects and corrections, against SciPy's tests and on data with a known truth."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from physiohmm.errors import InputError
from physiohmm.evaluation import permutation
from physiohmm.io.samples import Sample
from physiohmm.measures.comparison import Measured, compare
from physiohmm.measures.grouping import grouping_of


def sheet(subjects, **columns):
    cells = pd.DataFrame(columns).astype(str).to_dict("records")
    return [
        Sample(f"n{n}", f"s{s}", extra=row)
        for n, (s, row) in enumerate(zip(subjects, cells, strict=True))
    ]


def compared(samples, values, adjust=(), baseline=None, seed=0):
    """`values` has (nights,) or (nights, paths) for each measure."""
    nights = {
        sample.recording: Measured.of({k: np.atleast_1d(v[n]) for k, v in values.items()})
        for n, sample in enumerate(samples)
    }
    grouping = grouping_of(samples, "by", baseline, adjust)
    return compare(nights, grouping, "ab", np.random.default_rng(seed))


def effect(samples, values, **options):
    return compared(samples, {"x": values}, **options)[0].iloc[0]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_people_in_both_conditions_get_the_paired_t_test(rng):
    values = 10 * rng.normal(size=(9, 1)) + rng.normal(size=(9, 2)) + [0, 1]
    values[0, 1] = np.nan
    found = effect(sheet(np.repeat(range(9), 2), by=["placebo", "drug"] * 9), values.ravel())
    peer = stats.ttest_rel(values[1:, 1], values[1:, 0])
    assert (found.group, found.baseline, found.subjects) == ("drug", "placebo", 8)
    assert [found.low, found.high, found.p] == pytest.approx(
        [*peer.confidence_interval(), peer.pvalue]
    )


def test_groups_get_welch_s_error_and_further_nights_count_for_nothing(rng):
    values, groups = (
        rng.normal(size=15) * np.repeat([1, 3], [5, 10]),
        np.repeat(["a", "b"], [5, 10]),
    )
    found = effect(sheet(range(15), by=groups), values)
    freedom = (1 / 5 + 1 / 10) ** 2 / (1 / (25 * 4) + 1 / (100 * 9))
    welch = stats.ttest_ind(values[5:], values[:5], equal_var=False).statistic
    assert found.effect == pytest.approx(values[5:].mean() - values[:5].mean())
    assert found.p == pytest.approx(2 * stats.t.sf(abs(welch), freedom))
    again = np.r_[0:15, 0, 0, 0, 7, 14]
    repeated = effect(sheet(again, by=groups[again]), values[again])
    assert [repeated.effect, repeated.p] == pytest.approx([found.effect, found.p])


def test_an_adjusted_slope_equals_least_squares_with_hc2_errors(rng):
    age, sex = rng.uniform(20, 90, 40).round(), rng.choice(["F", "M"], 40)
    values = 0.3 * age + 4 * (sex == "M") + rng.normal(size=40) * age / 10
    found = effect(sheet(range(40), by=age, sex=sex), values, adjust=["Sex"])
    design = np.column_stack([age, sex == "M", np.ones(40)])
    weights = np.linalg.pinv(design)
    rest = np.eye(40) - design @ weights
    spread = rest * (weights[0] / np.sqrt(np.diag(rest)))
    error, eigenvalues = np.linalg.norm(values @ spread), np.linalg.eigvalsh(spread.T @ spread)
    reach = error * stats.t.ppf(0.975, eigenvalues.sum() ** 2 / (eigenvalues**2).sum())
    assert [found.effect, found.high] == pytest.approx(weights[0] @ values + np.array([0, reach]))


def test_in_a_mixed_design_the_pairs_decide_when_people_differ_much(rng):
    subjects, treated = np.r_[0:10, 0:10, 10:20], np.repeat([0, 1, 1], 10)
    people = 20 * rng.normal(size=20) + np.repeat([0, 30], 10)
    values = people[subjects] + 2 * treated + rng.normal(size=30) / 2
    found = effect(sheet(subjects, by=treated), values, baseline="0")
    assert 0.5 < found.low < 2 < found.high < 3.5


def test_two_pairs_that_agree_by_chance_do_not_outweigh_twenty_people(rng):
    subjects, treated = np.r_[0, 1, 0, 1, 2:22], np.r_[0, 0, 1, 1, np.tile([0, 1], 10)]
    values = np.r_[10, -5, -29, -47, 40 * rng.normal(size=20)]
    found = effect(sheet(subjects, by=treated), values, baseline="0")
    unpaired = values[treated == 1].mean() - values[treated == 0].mean()
    assert abs(found.effect - unpaired) < 5
    assert found.high - found.low > 40


def test_three_equal_differences_of_a_count_are_not_exact():
    found = effect(sheet([0, 0, 1, 1, 2, 2], by=list("ab" * 3)), np.array([0.0, 1, 3, 4, 1, 2]))
    assert found.high - 1 == pytest.approx(stats.t.ppf(0.975, 2) * np.sqrt(2 / 12 / 3))


def test_each_of_several_groups_is_set_against_the_baseline(rng):
    values = np.repeat([5.0, 0, 2, 9], 6) + rng.normal(size=24) / 10
    values[19:23] = np.nan  # Too few are left of the last group.
    table, _ = compared(
        sheet(range(24), by=np.repeat([3, 1, 2, 4], 6)), {"x": values}, baseline="2"
    )
    assert dict(zip(table.group, table.effect, strict=True)) == pytest.approx(
        {"1": -2, "3": 3}, abs=0.2
    )


def test_staging_uncertainty_enters_by_rubin_s_rules(rng):
    paths, samples = (
        rng.normal(size=(12, 1)) + 2 * rng.normal(size=(12, 40)),
        sheet(range(12), by=list("ab" * 6)),
    )
    exact, found = effect(samples, paths.mean(axis=1)), effect(samples, paths)
    differences = paths[1::2].mean(axis=0) - paths[::2].mean(axis=0)
    within = (paths[::2].var(axis=0, ddof=1) + paths[1::2].var(axis=0, ddof=1)).mean() / 6
    reach = stats.t.ppf(0.975, 10) * np.sqrt(within + (1 + 1 / 40) * differences.var())
    assert [found.effect, found.high] == pytest.approx([exact.effect, exact.effect + reach], 1e-5)
    assert found.high > exact.high + 0.5


def test_the_correction_equals_the_enumerated_one_and_ignores_copies(rng):
    values = rng.normal(size=(3, 10)) + np.outer([2.5, 1, 0], np.arange(10) >= 5)
    named = dict(zip("xyz", values, strict=True)) | {"copy": 3 * values[0], "constant": np.ones(10)}
    table = compared(sheet(range(10), by=list("aaaaabbbbb")), named)[0].set_index("measure")
    splits = [np.isin(range(10), some) for some in combinations(range(10), 5)]
    sizes = abs(
        np.array([stats.ttest_ind(values[:, s], values[:, ~s], axis=1).statistic for s in splits])
    )
    order, adjusted = np.argsort(-sizes[0]), []
    for place, measure in enumerate(order):
        adjusted.append((sizes[:, order[place:]].max(axis=1) >= sizes[0, measure] - 1e-9).mean())
    expected = np.maximum(np.maximum.accumulate(adjusted), table.p.iloc[order])
    np.testing.assert_allclose(table.p_adjusted.iloc[order], expected, atol=0.03)
    assert "constant" not in table.index


@pytest.mark.parametrize("n_paired", [0, 8])
def test_skewed_measures_in_unequal_groups_give_few_false_findings(monkeypatch, rng, n_paired):
    monkeypatch.setattr(permutation, "PERMUTATIONS", 99)
    subjects = np.r_[0:24, 0:n_paired]
    samples, findings = sheet(subjects, by=["a"] * 19 + ["b"] * (5 + n_paired)), []
    for seed in range(120):
        values = np.exp(
            1.5 * rng.normal(size=(4, 24))[:, subjects] + rng.normal(size=(4, len(subjects)))
        )
        table, p = compared(
            samples,
            dict(zip(["x", "y", "transition_a_b", "transition_b_a"], values, strict=True)),
            seed=seed,
        )
        findings.append([(table.p_adjusted <= 0.05).any(), p <= 0.05])
    assert (np.mean(findings, axis=0) <= 0.1).all()


def test_a_rare_event_that_a_small_group_lacks_is_no_finding():
    values = np.r_[np.zeros(54), np.ones(14)][::-1]
    found = effect(sheet(range(68), by=["a"] * 62 + ["b"] * 6), values)
    assert stats.ttest_ind(values[:62], values[62:], equal_var=False).pvalue < 0.001
    assert found.p == pytest.approx(stats.hypergeom.pmf(0, 68, 14, 6), abs=0.04)
    assert found.high >= -1e-9


def test_the_test_of_the_matrices_looks_at_transitions_alone(rng):
    samples, (noise, shifted) = sheet(range(20), by=list("ab" * 10)), rng.normal(size=(2, 20))
    shifted[1::2] += 4
    assert compared(samples, {"x": noise, "transition_a_b": shifted})[1] < 0.005
    assert compared(samples, {"x": shifted, "transition_a_b": noise})[1] > 0.05


def test_cells_as_people_type_them():
    cells = ["Drug", "drug ", "DRUG", "Drug", "none", "None", "none", "", "n/a"]
    grouping = grouping_of(sheet(range(9), by=cells), " By", None, ())
    assert (grouping.groups, grouping.values.tolist()) == (("none", "Drug"), [1] * 4 + [0] * 3)
    ages = grouping_of(sheet(range(4), by=["33,5", "40", "\N{MINUS SIGN}2", "7"]), "by", None, ())
    assert ages.values.tolist() == [33.5, 40, -2, 7]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"group": list("aaabbb")}, {}, "no column 'by' .*Its own are group"),
        ({"by": list("aaaabb")}, {}, "'b' of 'by' has only 2 subjects"),
        ({"by": list("aaaaaa")}, {}, "has 1 value"),
        ({"by": list("aaabbb")}, {"baseline": "c"}, "'c' is not among a and b"),
        ({"by": list("aaabbb")}, {"adjust": ["age"]}, "no column 'age'"),
        ({"by": list("aaabbb")}, {"adjust": ["by"]}, "already tells"),
        ({"by": list("aaabbb"), "site": [1, 1, 1, 7, 7, 7]}, {"adjust": ["site"]}, "already tells"),
        ({"by": list("aaabbb"), "site": list("xxyzzw")}, {"adjust": ["site"]}, "already tells"),
        ({"by": [1, 2, 3, 4, 5, "90+"]}, {}, "'90\\+' for 'n5' is none"),
        ({"by": ["1,200", "950", "2,000", 3, 4, 5]}, {}, "decimals or thousands"),
        ({"by": [0, 0, 0, 0, 1, 1]}, {}, "at least 3 subjects"),
        ({"by": [""] * 6}, {}, "no row has a value"),
    ],
)
def test_a_question_that_the_sheet_cannot_answer(columns, options, message):
    with pytest.raises(InputError, match=message):
        grouping_of(sheet(range(6), **columns), "by", **{"baseline": None, "adjust": ()} | options)


def test_many_nights_of_two_people_are_no_group():
    with pytest.raises(InputError, match="only 2 subjects"):
        grouping_of(sheet([0, 1, 2, 3, 3, 4, 4], by=list("aaabbbb")), "by", None, ())
