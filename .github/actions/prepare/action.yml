name: prepare
description: Python, with the environments and the compiled objects of earlier runs

inputs:
  name:
    description: Sets the caches of this job apart from those of others. By default it is the job's name.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.11"
        cache: pip
        cache-dependency-path: setup.cfg
    # A pull request reads the caches of main, and writes only its own.
    - uses: actions/cache@v6
      with:
        path: build/objects
        key: objects-${{ runner.os }}-${{ runner.arch }}-${{ inputs.name || github.job }}-${{ hashFiles('kernelops/_native/**', 'setup.py') }}
        restore-keys: |
          objects-${{ runner.os }}-${{ runner.arch }}-${{ inputs.name || github.job }}-
          objects-${{ runner.os }}-${{ runner.arch }}-measure-
          objects-${{ runner.os }}-${{ runner.arch }}-
    # With asv's wheels, so that a reference is built once. A key is never written twice.
    - uses: actions/cache@v6
      with:
        path: .asv/env
        key: env-${{ runner.os }}-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('asv.conf.json', 'setup.cfg') }}-${{ inputs.name || github.job }}-${{ github.sha }}
        restore-keys: env-${{ runner.os }}-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('asv.conf.json', 'setup.cfg') }}-
    # asv's checkouts borrow the objects of a clone that is gone.
    - run: rm -rf .asv/env/*/project
      shell: bash
