import json
import sys
from types import SimpleNamespace

import pytest

from oscluster.cli import main


@pytest.fixture
def oscluster(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command in this process. The initial working directory is `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["oscluster", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
            sys.exit(0)
        out, err = capsys.readouterr()
        exit_code = exit_info.value.code or 0
        exit_code, err = (1, err + exit_code) if isinstance(exit_code, str) else (exit_code, err)
        assert exit_code == code, out + err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return run_command
