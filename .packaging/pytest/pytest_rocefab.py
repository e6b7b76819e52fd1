"""A pytest plugin that gives each test a rocefab fabric of its own. docs/integrations.md is its manual.

The fabric is one of `rocefab up`. Every program that a test starts joins one process group, so
that the programs and their children can be ended together. That group's leader is the keeper: a
shell that waits for the end of a pipe from pytest, and cleans up if pytest is killed.
"""
import contextlib
import dataclasses
import functools
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

Word = str | bytes | int | float | os.PathLike[str]

TIMEOUT_S = 60.0
GRACE_S = 1.0  # between SIGTERM and SIGKILL, as at the end of `rocefab run`
SNAP_BYTES = 512  # enough for any headers, and for a whole CM message
KEEPER = 'trap "" TERM; read -r line; "$0" down --name "$1"; kill -KILL 0'


class RocefabError(Exception):
    """rocefab refused a command, or found a fault in the run. The message has rocefab's words."""


class Host:
    """One machine of a fabric. Keyword arguments are those of `subprocess`, with `text` on."""

    def __init__(self, fabric: 'Fabric', name: str) -> None:
        self.name = name
        self._fabric = fabric

    def __repr__(self) -> str:
        return f'<Host {self.name}>'

    def start(self, command: Sequence[Word], **options: Any) -> 'subprocess.Popen[Any]':
        """Starts a program in the background. It is ended with the test."""
        process = subprocess.Popen(**self._arguments(command, options))
        self._fabric._processes.append(process)
        return process

    def run(self, command: Sequence[Word], **options: Any) -> 'subprocess.CompletedProcess[Any]':
        """Runs a program, which by default must exit with 0 within a minute."""
        __tracebackhide__ = True
        try:
            return subprocess.run(**self._arguments(command, {'check': True, 'timeout': TIMEOUT_S, **options}))
        except subprocess.SubprocessError as error:
            # pytest would print the frames of subprocess, and with them the environment and its secrets.
            raise error.with_traceback(None)

    def wait(self, port: int | None = None, timeout: float = TIMEOUT_S) -> None:
        """Waits until something listens on the host, by rdma_cm or TCP. `timeout` is in seconds."""
        __tracebackhide__ = True
        place = self.name if port is None else f'{self.name}:{port}'
        self._fabric.command('wait', '--timeout', f'{timeout:.6f}s', place)

    def _arguments(self, command: Sequence[Word], options: dict[str, Any]) -> dict[str, Any]:
        if isinstance(command, str) or options.get('shell'):
            raise TypeError("give the command as a list of words, such as ['sh', '-c', SCRIPT]")
        if refused := options.keys() & {'preexec_fn', 'process_group', 'start_new_session'}:
            raise TypeError(f"{min(refused)} cannot be given, since the plugin chooses the program's process group")
        fabric = self._fabric
        return {
            'text': True,
            'stdin': None if 'input' in options else subprocess.DEVNULL,
            **options,
            'args': fabric._command_line('exec', self.name, '--', *command),
            'env': fabric._environment(options.get('env')),
            'preexec_fn': functools.partial(os.setpgid, 0, fabric._keeper.pid),
        }


class Fabric:
    """A running fabric. `hosts` is in the topology's order, and `fabric['h2']` is a host by name."""

    def __init__(self, options: Sequence[Word], folder: Path) -> None:
        """Starts a fabric with those options of `rocefab up`. Its output files go in `folder`."""
        program = shutil.which('rocefab')
        if program is None:
            raise RocefabError('rocefab is not on PATH')
        name = f'pytest-{uuid.uuid4()}'
        self.folder = folder
        self._program = os.path.abspath(program)
        self._location: dict[str, str] = {}
        self._processes: list[subprocess.Popen[Any]] = []
        self._keeper = subprocess.Popen(['/bin/sh', '-c', KEEPER, self._program, name],
                                        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                                        stderr=subprocess.DEVNULL, preexec_fn=os.setpgrp)
        try:
            self.command('up', '--pcap', folder / 'capture.pcapng', '--pcap-snap', SNAP_BYTES,
                         '--stats', folder / 'stats.json', '--report', folder / 'report.html',
                         *options, '--name', name)
            exports = dict(word.partition('=')[::2] for word in shlex.split(self.command('env', '--name', name)))
            self._location = {'ROCEFAB_DIR': exports['ROCEFAB_DIR']}
            self.hosts = [Host(self, host) for host in self.stats()['hosts']]
        except BaseException:
            self._keeper.communicate()
            raise

    def __getitem__(self, name: str) -> Host:
        return {host.name: host for host in self.hosts}[name]

    def command(self, *words: Word) -> str:
        """Gives the fabric a subcommand, such as `link h1 s1 down`, and returns its output."""
        __tracebackhide__ = True
        result = subprocess.run(self._command_line(*words), env=self._environment(None),
                                stdin=subprocess.DEVNULL, capture_output=True, text=True, errors='replace')
        if result.returncode:
            raise RocefabError(f'rocefab {result.args[1]} exited with {result.returncode}:\n{result.stderr}')
        sys.stderr.write(result.stderr)
        return result.stdout

    def stats(self) -> dict[str, Any]:
        """Returns the statistics so far."""
        statistics: dict[str, Any] = json.loads(self.command('stats', '--json'))
        return statistics

    def close(self) -> None:
        """Ends the programs and then the fabric. Raises if `--expect` or `--strict` is not satisfied."""
        __tracebackhide__ = True
        # The keeper is collected last, so that no other group can take its number meanwhile.
        os.killpg(self._keeper.pid, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_S
        try:
            for process in self._processes:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(deadline - time.monotonic())
        finally:
            os.killpg(self._keeper.pid, signal.SIGKILL)
            for process in self._processes:
                with contextlib.suppress(BrokenPipeError), process:  # closes its pipes, and waits
                    process.kill()  # it may have left the group
            self._keeper.communicate()
            self.command('down')

    def _command_line(self, *words: Word) -> list[str]:
        return [self._program, *(os.fsdecode(word) if isinstance(word, bytes | os.PathLike) else str(word)
                                 for word in words)]

    def _environment(self, given: dict[str, str] | None) -> dict[str, str]:
        return {**(os.environ if given is None else given), **self._location}


@dataclasses.dataclass
class Evidence:
    """The files of the current test's fabric. They are removed only once the whole test is known to have passed."""
    folder: Path
    failed: bool = False

    def __str__(self) -> str:
        return f'rocefab: the capture, report and statistics are in {self.folder}'


EVIDENCE = pytest.StashKey[Evidence]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption('--rocefab', metavar='OPTIONS', type=shlex.split, default=[],
                     help="more options for every fabric, as in --rocefab='--loss 1%% --seed 7'")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line('markers', "rocefab(*options): options of 'rocefab up' for the test's fabric")


def options_for(request: pytest.FixtureRequest) -> list[Word]:
    """Returns a test's options. Of a repeated one the last counts, so the widest mark comes first."""
    marks = list(request.node.iter_markers('rocefab'))
    if any(mark.kwargs for mark in marks):
        raise TypeError("the mark takes options as they are typed, such as rocefab('--loss', '1%')")
    return [*(word for mark in reversed(marks) for word in mark.args), *request.config.getoption('rocefab')]


@pytest.fixture
def fabric(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Fabric]:
    """A fabric for this test alone. Its capture, report and statistics are kept if the test fails."""
    __tracebackhide__ = True
    running = Fabric(options_for(request), tmp_path_factory.mktemp('rocefab'))
    request.config.stash[EVIDENCE] = Evidence(running.folder)
    yield running
    running.close()


# This wraps the other plugins' hooks, so xfail has already had its say.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[misc]
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Names the folder in the report of a failed phase, and removes the folder if no phase has failed."""
    report = (yield).get_result()
    evidence = item.config.stash.get(EVIDENCE, None)
    if evidence is None:
        return
    if report.failed:
        evidence.failed = True
        report.sections.append(('Kept by rocefab', str(evidence)))
    if report.when == 'teardown':
        del item.config.stash[EVIDENCE]
        if not evidence.failed:
            shutil.rmtree(evidence.folder)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    """Names the folder of a test that was interrupted, and so has no report."""
    if EVIDENCE in config.stash:
        terminalreporter.write_line(str(config.stash[EVIDENCE]))
