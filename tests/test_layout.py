import re

from helpers import ROOT

# From the top down. A part may import only those on later lines, and itself.
LEVELS = [
    ["cli"],
    ["jobs"],
    ["v1", "twin"],
    ["maths", "plots"],
    ["files", "pictures"],
    ["descriptions"],
    ["runtime", "arrays"],
    ["arguments"],
    ["errors"],
]
LEVEL = {part: level for level, parts in enumerate(LEVELS) for part in parts}


def test_imports_point_one_way_and_neither_engine_imports_the_other():
    package, checked = ROOT / "tf_lenet", 0
    for path in package.rglob("*.py"):
        part = path.relative_to(package).parts[0].removesuffix(".py")
        if not part.startswith("__"):
            for imported in set(re.findall(r"(?:from|import) tf_lenet\.(\w+)", path.read_text())):
                assert imported == part or LEVEL[imported] > LEVEL[part], f"{path}: {imported}"
                checked += 1
    assert checked > 100
