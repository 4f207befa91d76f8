import json

import pytest

from spanning_tree.cli import main


class Command:
    """Runs the command on a file with the given contents."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys, self.notes = folder, capsys, ""

    def attempt(self, content, arguments, name):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        kind = [] if "--directed" in arguments else ["--undirected"]
        status = main([*arguments.split(), str(path), *kind])
        output, self.notes = self.capsys.readouterr()
        return status, output

    def __call__(self, content, arguments="marginals", name="edges.csv"):
        status, output = self.attempt(content, arguments, name)
        assert status == 0
        return output

    def json(self, content, arguments, name="edges.csv"):
        return json.loads(self(content, f"{arguments} --json", name))

    def edges(self, content, options="", name="edges.csv"):
        """The edges that were read, as in "a>b b>c"."""
        rows = self.json(content, f"marginals {options}", name)
        return " ".join(f"{row['source']}>{row['target']}" for row in rows)

    def error(self, content, arguments="marginals", name="edges.csv"):
        """A fault gives one line, and nothing else."""
        status, output = self.attempt(content, arguments, name)
        assert (output, self.notes) == ("", "")
        assert "\n" not in status
        return status


@pytest.fixture
def run(tmp_path, capsys):
    return Command(tmp_path, capsys)
