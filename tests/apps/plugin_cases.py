"""Tests that use the pytest plugin. integrations.bats runs them, and knows which must fail."""
import os
import signal
import subprocess
from pathlib import Path

import pytest
from pytest_rocefab import RocefabError

pytestmark = pytest.mark.rocefab('--hosts', 4, '--seed', 5)
STUBBORN = 'trap "" TERM; sleep 1000 & echo $$ $! >>started; echo started; wait'


def ping(fabric, **options):
    fabric['h1'].start(['rping', '-s', '-C', 1, '-p', 7000])
    fabric['h1'].wait(7000)
    return fabric['h2'].run(['rping', '-c', '-C', 1, '-p', 7000, '-a', 'h1'], **options)


def start_stubborn_program(fabric):
    fabric['h2'].start(['sh', '-c', STUBBORN], stdout=subprocess.PIPE).stdout.readline()


@pytest.mark.rocefab('--hosts', 11)
def test_good_marks(fabric):
    assert [host.name for host in fabric.hosts] == [f'h{n}' for n in range(1, 12)]
    assert fabric.stats()['seed'] == 9  # from the command line


def test_good_words_stay_text(fabric, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('TMPDIR', str(tmp_path))
    words = ['a b', '$(touch x)', "it's", '', '--name']
    result = fabric['h3'].run(['printf', '%s\n', *words, Path('p'), b'b'], capture_output=True, env={})
    assert result.stdout.splitlines() == [*words, 'p', 'b']
    assert fabric['h3'].run(['sh', '-c', 'uname -n; cat'], input='in', capture_output=True).stdout == 'h3\nin'


def test_good_mistakes_are_named(fabric):
    with pytest.raises(RocefabError, match='h9'):
        fabric.command('host', 'h9', 'down')
    with pytest.raises(RocefabError, match='124'):
        fabric['h1'].wait(timeout=0.01)
    with pytest.raises(TypeError, match='list of words'):
        fabric['h1'].run('ibv_devinfo -v')
    with pytest.raises(TypeError, match='preexec_fn'):
        fabric['h1'].start(['true'], preexec_fn=os.setsid)
    with pytest.raises(subprocess.CalledProcessError):
        fabric['h1'].run(['false'])


def test_good_host_is_killed(fabric):
    server = fabric['h2'].start(['rping', '-s'])
    fabric['h2'].wait()
    fabric.command('host', 'h2', 'kill')
    assert server.wait(10) == -signal.SIGKILL


def test_good_programs_end_with_the_test(fabric):
    start_stubborn_program(fabric)


def test_bad_connection(fabric):
    fabric['h2'].run(['rping', '-c', '-C', 1, '-a', 'h1'])


@pytest.mark.rocefab('--expect', 'totals.frames == 0')
def test_bad_expectation(fabric):
    ping(fabric)


@pytest.mark.rocefab('--loss', 'lots')
def test_bad_option(fabric):
    pass


@pytest.fixture
def fails_before(fabric):
    ping(fabric)
    raise RuntimeError


@pytest.fixture
def fails_after(fabric):
    yield ping(fabric)
    raise RuntimeError


def test_bad_setup(fails_before):
    pass


def test_bad_teardown(fails_after):
    pass


def test_interrupted(fabric):
    ping(fabric)
    start_stubborn_program(fabric)
    fabric['h1'].run(['sh', '-c', f'kill -INT {os.getpid()}; sleep 1000'])


def test_killed(fabric):
    start_stubborn_program(fabric)
    os.kill(os.getpid(), signal.SIGKILL)
