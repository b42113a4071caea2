name: asv-paired
description: Gates a pull request on its asv or pytest benchmarks, comments on it, and publishes their history

inputs:
  command:
    description: gate, comment, measure, store or publish. docs/ci.md has a workflow for each.
    default: gate
  working-directory:
    description: The folder of asv.conf.json.
    default: .
  bench:
    description: For gate and measure, a pattern that selects cases, as for asv's --bench.
    default: ""
  base:
    description: For gate, what HEAD is compared with. The default is the pull request's base, or the start of the push.
    default: ""
  minutes:
    description: For measure, fill in the history for this long, 300 at most. Otherwise it measures HEAD.
    default: ""
  share:
    description: With minutes, this job's share of the commits, such as 2/4.
    default: 1/1
  results-branch:
    description: The branch that keeps the results.
    default: benchmark-results

outputs:
  exit-code:
    description: Of gate. 0 passes, 1 is slower, 2 is broken, and 3 is undecided.
    value: ${{ steps.gate.outputs.exit-code }}
  page-url:
    description: Of publish, the address of the dashboard.
    value: ${{ steps.pages.outputs.page_url }}

runs:
  using: composite
  steps:
    - run: '"$GITHUB_ACTION_PATH/github/step" check'
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        MINUTES: ${{ inputs.minutes }}
    # comment and store have a token that can write, so they install and run nothing of the project.
    - if: ${{ inputs.command != 'comment' && inputs.command != 'store' }}
      run: '"$GITHUB_ACTION_PATH/github/step" install'
      shell: bash
      working-directory: ${{ inputs.working-directory }}

    - if: ${{ inputs.command == 'gate' }}
      id: gate
      run: '"$GITHUB_ACTION_PATH/github/step" gate'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
        BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        BENCH: ${{ inputs.bench }}
    - if: ${{ !cancelled() && inputs.command == 'gate' && steps.gate.outputs.exit-code != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: comparison
        path: ${{ inputs.working-directory }}/.asv/comparison.*
        include-hidden-files: true
        overwrite: true

    # Without a report, the comment says so, and replaces an older verdict.
    - if: ${{ inputs.command == 'comment' }}
      uses: actions/download-artifact@v8
      continue-on-error: true
      with:
        name: comparison
        path: ${{ runner.temp }}/comparison
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ github.token }}
    - if: ${{ inputs.command == 'comment' }}
      run: '"$GITHUB_ACTION_PATH/github/comment" "$RUNNER_TEMP/comparison/comparison.md"'
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        HEAD_SHA: ${{ github.event.workflow_run.head_sha }}
        RUN_URL: ${{ github.event.workflow_run.html_url }}

    - if: ${{ inputs.command == 'measure' || inputs.command == 'publish' }}
      id: restore
      run: '"$GITHUB_ACTION_PATH/github/step" restore'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        COMMAND: ${{ inputs.command }}
        RESULTS_BRANCH: ${{ inputs.results-branch }}

    - if: ${{ inputs.command == 'measure' }}
      run: 'exec "$GITHUB_ACTION_PATH/github/step" measure'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BENCH: ${{ inputs.bench }}
        MINUTES: ${{ inputs.minutes }}
        SHARE: ${{ inputs.share }}
    # A failed or cancelled job has results too. Each job has a folder, so that no two files meet.
    - if: ${{ always() && inputs.command == 'measure' && steps.restore.outputs.results != '' }}
      run: '"$GITHUB_ACTION_PATH/github/results" collect "$RUNNER_TEMP/new-results/$JOB"'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        RESULTS_DIR: ${{ steps.restore.outputs.results }}
        JOB: ${{ github.run_attempt }}-${{ github.job }}-${{ strategy.job-index }}
    - if: ${{ always() && inputs.command == 'measure' }}
      uses: actions/upload-artifact@v7
      with:
        name: results-${{ github.run_attempt }}-${{ github.job }}-${{ strategy.job-index }}
        path: ${{ runner.temp }}/new-results

    - if: ${{ inputs.command == 'store' }}
      uses: actions/download-artifact@v8
      with:
        pattern: results-*
        path: ${{ runner.temp }}/new-results
        merge-multiple: true
    - if: ${{ inputs.command == 'store' }}
      run: '"$GITHUB_ACTION_PATH/github/results" push "$RUNNER_TEMP"/new-results/*'
      shell: bash
      env:
        RESULTS_BRANCH: ${{ inputs.results-branch }}

    - if: ${{ inputs.command == 'publish' }}
      id: publish
      run: '"$GITHUB_ACTION_PATH/github/step" publish'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
    # A second attempt would otherwise find two artifacts of one name.
    - if: ${{ inputs.command == 'publish' }}
      uses: actions/upload-pages-artifact@v5
      with:
        name: pages-${{ github.run_attempt }}
        path: ${{ steps.publish.outputs.html }}
    - if: ${{ inputs.command == 'publish' }}
      id: pages
      uses: actions/deploy-pages@v5
      with:
        artifact_name: pages-${{ github.run_attempt }}
