"""A device can't be taken out of torch again, so its tests get a process of their own."""

import subprocess
import sys

from harness import SUITE_ROOT

from .suites import clean_environment


def test_the_suites_operations_on_a_second_device():
    command = [sys.executable, "-m", "pytest", "tests/on_second_device.py", "-q", "--tb=short"]
    done = subprocess.run(
        command, cwd=SUITE_ROOT, env=clean_environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
