# For `--software-deployment-method conda`, from a checkout. `uv.lock` pins the exact versions.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - pip
