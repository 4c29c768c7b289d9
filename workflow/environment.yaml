# The libraries that jobs import under `--software-deployment-method conda`, bounded as in
# pyproject.toml. Jobs take physiohmm and Snakemake from the installation that starts them, since
# they unpickle its objects.
channels:
  - conda-forge
dependencies:
  # The newest Python lacks wheels, and this one reads the pickles of every other that we support.
  - python =3.13
  - pip
  - pip:
      - charset-normalizer>=3.4
      - edfio>=0.4.18
      - filelock>=3.13
      - jinja2>=3.1
      - lightgbm>=4.5
      - matplotlib>=3.9
      - mne>=1.10
      - numpy>=2.1
      - openpyxl>=3.1
      - pandas>=2.2.2
      - platformdirs>=4
      - pooch>=1.8
      - pyarrow>=17
      - pydantic>=2.9
      - pymatreader>=1
      - pyyaml>=6
      - scikit-learn>=1.6
      - scipy>=1.15.3
      - skops>=0.13
      - threadpoolctl>=3.5
      - tqdm>=4.66
      - wfdb>=4.3.1,<5
