# The libraries that jobs import under `--software-deployment-method conda`, bounded as in
# pyproject.toml. Jobs take physiohmm and Snakemake from the installation that starts them, since
# they unpickle its objects.
channels:
  - conda-forge
dependencies:
  # h5py, which reads MATLAB files, has no build for a later Python yet.
  - python =3.14
  - pip
  - pip:
      - charset-normalizer>=3.5
      - edfio>=0.4.20
      - filelock>=4.7
      - jinja2>=3.1
      - lightgbm>=4.7
      - matplotlib>=3.11
      - mne>=1.14
      - numpy>=2.5
      - openpyxl>=3.1
      - pandas>=3.1
      - platformdirs>=4.16
      - pooch>=1.9
      - pyarrow>=27.0
      - pydantic>=2.14
      - pymatreader>=1.3
      - pyyaml>=6.0
      - scikit-learn>=1.10
      - scipy>=1.18
      - skops>=0.16
      - threadpoolctl>=3.8
      - tqdm>=4.70
      - wfdb>=4.3.1,<5
