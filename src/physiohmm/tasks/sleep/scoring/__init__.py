"""Sleep statistics, and tables of a cohort's nights."""
