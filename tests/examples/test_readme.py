import re
from pathlib import Path


def test_the_example_runs():
    text = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    assert abs(names["probabilities"].sum() - 32) < 1e-3
