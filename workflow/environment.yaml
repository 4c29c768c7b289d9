# The libraries that jobs import, for `--software-deployment-method conda`, which is not tested.
# physiohmm itself comes from where Snakemake is installed. The tested versions are in uv.lock.
channels:
  - conda-forge
dependencies:
  - python >=3.11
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
      - platformdirs>=4
      - pooch>=1.8
      - pyarrow>=17
      - pydantic>=2.9
      - pymatreader>=1
      - pyyaml>=6
      - scikit-learn>=1.6
      - scipy>=1.15.3
      - tqdm>=4.66
      - wfdb>=4.3.1,<5
