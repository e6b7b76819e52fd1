name: rocefab
description: Installs rocefab, a software RDMA device and test fabric, and runs tests on it.

inputs:
  run:
    description: A bash script to run on the fabric's first host. Without one, rocefab is only installed.
    default: ''
  options:
    description: Options for rocefab, quoted as in a shell, such as --loss 1% --strict. Nothing is expanded.
    default: ''
  subcommand:
    description: run, sweep or explore.
    default: run

outputs:
  results:
    description: The folder of the output files.
    value: ${{ steps.run.outputs.results }}

# Inputs reach action.sh through the environment, so that no shell takes them for code. The runner
# signals only a step's own process, so with `exec` rocefab hears of a timeout, and completes its files.
runs:
  using: composite
  steps:
    - name: Install rocefab
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action.sh" install'
    - name: Run on the fabric
      id: run
      shell: bash
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_SUBCOMMAND: ${{ inputs.subcommand }}
      run: exec "$GITHUB_ACTION_PATH/action.sh" run
    - name: Keep the results of a failure
      if: (failure() || cancelled()) && steps.run.outputs.results
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.results }}
