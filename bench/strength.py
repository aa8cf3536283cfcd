"""How well the simplifier does against TVM's, on the same random expressions.

Size is the number of nodes in the result as a tree. An answer is unsound if it differs from the
expression at one of some random points: TVM's then does not count, and ours fails the run.
"""

import argparse
import operator
import random
import sys
import time
from collections import Counter, defaultdict

from bench.compilers import COMPILERS
from bench.expressions import KINDS, problem

GOAL = 0.99
POINTS = 24
OPERATIONS = {
    **{"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Min": min, "Max": max},
    **{"FloorDiv": operator.floordiv, "FloorMod": operator.mod},
    **{name: getattr(operator, name.lower()) for name in ("LT", "LE", "GT", "GE", "EQ", "NE")},
    **{"And": operator.and_, "Or": operator.or_, "Not": operator.not_},
    "Select": lambda test, a, b: a if test else b,
}


def tree(expr):
    """A number, a variable's name, or (operation, operands...): the same for either compiler."""
    kind = type(expr).__name__
    if kind in ("int", "IntImm", "Var"):
        return str(expr.name) if kind == "Var" else int(expr)
    fields = {"Not": ["a"], "Select": ["condition", "true_value", "false_value"]}.get(kind, "ab")
    return kind, *[tree(getattr(expr, field)) for field in fields]


def text(node):
    return f"{node[0]}({', '.join(map(text, node[1:]))})" if isinstance(node, tuple) else str(node)


def size(node):
    return 1 + sum(map(size, node[1:])) if isinstance(node, tuple) else 1


def value(node, point):
    if isinstance(node, tuple):
        return OPERATIONS[node[0]](*[value(operand, point) for operand in node[1:]])
    return point.get(node, node)


def points(task, seed):
    rng = random.Random(seed)
    for _ in range(POINTS):
        point = {var.name: rng.choice((1, rng.randint(1, 70))) for var in task.sizes}
        point |= {var.name: rng.randint(-40, 40) for var in task.free}
        for var, extent in task.ranges.items():
            count = value(tree(extent), point)
            if count < 1:
                break
            point[var.name] = rng.choice((0, count - 1, rng.randrange(count)))
        else:
            yield point


def answer(c, task):
    """The simplified tree, whether the expression was proved, and the seconds to simplify."""
    analyzer = c.Analyzer()
    for var in task.sizes:
        analyzer.bind(var, c.Range(1, 1 << 20))
    for var, extent in task.ranges.items():
        analyzer.bind(var, c.Range(0, extent))
    start = time.process_time()
    simpler = analyzer.simplify(task.expr)
    seconds = time.process_time() - start
    is_condition = tree(task.expr)[0] in ("LT", "LE", "GT", "GE", "EQ", "NE", "And", "Or", "Not")
    return tree(simpler), is_condition and analyzer.can_prove(task.expr, c.best_strength), seconds


def compare(seed, counts, verbose):
    tasks = {name: problem(compiler(), seed) for name, compiler in COMPILERS.items()}
    task = tasks["tensorir"]
    samples = [(point, value(tree(task.expr), point)) for point in points(task, seed)]
    results, proved, sound = {}, {}, {}
    for name, compiler in COMPILERS.items():
        results[name], proved[name], seconds = answer(compiler(), tasks[name])
        sound[name] = all(
            value(results[name], point) == expected and (expected or not proved[name])
            for point, expected in samples
        )
        counts[f"{name} seconds"] += seconds
        counts[f"{name} unsound"] += not sound[name]
    if not sound["tvm"]:
        return
    ours, theirs = size(results["tensorir"]), size(results["tvm"])
    counts.update(
        compared=1,
        no_larger=ours <= theirs,
        smaller=ours < theirs,
        tvm_proves=proved["tvm"],
        both_prove=proved["tvm"] and proved["tensorir"],
        we_prove=proved["tensorir"],
    )
    if verbose and (ours > theirs or proved["tvm"] > proved["tensorir"] or not sound["tensorir"]):
        print(f"seed {seed}, {task.ranges}: {task.expr}")
        for name, result in results.items():
            print(f"    {name:9}{text(result)}{', proved' * proved[name]}")


def main():
    parser = argparse.ArgumentParser("python -m bench.strength", description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="show where TVM does better")
    options = parser.parse_args()

    by_kind = defaultdict(Counter)
    for seed in range(options.first_seed, options.first_seed + options.count):
        compare(seed, by_kind[KINDS[seed % len(KINDS)]], options.verbose)
    total = by_kind["all"] = sum(by_kind.values(), Counter())
    print(f"{'':18} no larger  smaller  TVM proves  we too  we prove  TVM unsound  speed-up")
    for kind, n in by_kind.items():
        print(
            f"{kind:18} {n['no_larger'] / n['compared']:9.2%} {n['smaller'] / n['compared']:8.2%}"
            f" {n['tvm_proves']:11} {n['both_prove']:7} {n['we_prove']:9} {n['tvm unsound']:12}"
            f" {n['tvm seconds'] / n['tensorir seconds']:8.1f}x"
        )
    if total["tensorir unsound"]:
        print(f"{total['tensorir unsound']} of our answers are wrong")
    meets = total["no_larger"] >= GOAL * total["compared"]
    meets &= total["both_prove"] >= GOAL * total["tvm_proves"]
    return 0 if meets and not total["tensorir unsound"] else 1


if __name__ == "__main__":
    sys.exit(main())
