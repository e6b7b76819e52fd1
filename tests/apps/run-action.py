#!/usr/bin/python3
"""run-action.py FOLDER [INPUT=VALUE...]: runs a composite action's scripts, as GitHub's runner does.

Steps that use other actions are left out. The caller sets RUNNER_TEMP and the GITHUB_* files.
SIGTERM to $RUNNER_PID cancels the job: it is passed on to the step's own process, and to no other.
"""
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import yaml

folder = sys.argv[1]
with open(f'{folder}/action.yml') as file:
    action = yaml.safe_load(file)
given = dict(argument.split('=', 1) for argument in sys.argv[2:])
assert given.keys() <= action['inputs'].keys()
inputs = {name: given.get(name, spec['default']) for name, spec in action['inputs'].items()}

for step in action['runs']['steps']:
    if 'run' not in step:
        continue
    assert '${{' not in step['run'], 'an expression in a script would turn text into code'
    variables = {name: inputs[re.fullmatch(r'\$\{\{ inputs\.(\w+) }}', value)[1]]
                 for name, value in step.get('env', {}).items()}
    script = Path(os.environ['RUNNER_TEMP'], 'step.sh')
    script.write_text(step['run'])
    shell = subprocess.Popen([step['shell'], '-eo', 'pipefail', script], env={
        **os.environ, **variables, 'GITHUB_ACTION_PATH': folder, 'RUNNER_PID': str(os.getpid())})
    signal.signal(signal.SIGTERM, lambda *_: shell.terminate())
    status = shell.wait()
    if status:
        sys.exit(status)
