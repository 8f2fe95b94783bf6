"""Runs the suites of `cases`, and prints a Markdown table for each.

python -m benchmarks [SUITE ...] [--only WORD] [--once]
"""

import argparse
import multiprocessing
import os
import statistics
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

from benchmarks.cases import ENVIRONMENTS, KERNEL_PEERS, SUITES
from benchmarks.measure import measure

HEADER = "Case", "Solver", "Fit, s", "Ratio", "Predict, s", "One row, ms", "MB", "Score", "Gap"
# A fit of more seconds than this outlasts a slow spell of the machine, and gets one turn.
LONG_FIT = 3


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def in_turns(case, data, solvers, turns):
    """Each solver's turn with the median time to fit; None if it has no such model."""
    results = {solver: [] for solver in solvers}
    for solver in solvers * turns:
        if results[solver] and (results[solver][0] is None or results[solver][0].fit > LONG_FIT):
            continue
        with (
            mock.patch.dict(os.environ, ENVIRONMENTS.get(solver, {})),
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            task = process.submit(measure, solver, case.estimator, case.parameters, data)
        results[solver].append(task.result())
    return {
        solver: own[0] and sorted(own, key=lambda result: result.fit)[len(own) // 2]
        for solver, own in results.items()
    }


def run(cases, solvers, turns=1):
    """Prints the table, and returns each case's results."""
    row(*HEADER)
    row(*["---"] * len(HEADER))
    measured = {}
    for case in cases:
        data, taking = case.load(), [solver for solver in solvers if solver not in case.without]
        results = {k: v for k, v in in_turns(case, data, taking, turns).items() if v is not None}
        ours, measured[case.name] = results[solvers[0]], results
        for solver, result in results.items():
            row(
                case.name if result is ours else "",
                solver,
                f"{result.fit:.3g}",
                "" if result is ours else f"{result.fit / ours.fit:.1f}",
                f"{result.predict:.2g}",
                f"{1000 * result.one_row:.2g}",
                f"{result.megabytes:.0f}",
                f"{result.score:.4f}" + ("" if data.held_out else "†"),
                f"{result.gap:.0e}",
            )
    for solver in solvers[1:]:
        summarise(solver, ratios(measured, solvers[0], [solver]))
    return measured


def ratios(measured, ours, peers, what="fit"):
    """For each case that has any of these peers, the quickest one's time over ours."""
    return {
        name: min(times) / getattr(results[ours], what)
        for name, results in measured.items()
        if (times := [getattr(results[peer], what) for peer in peers if peer in results])
    }


def summarise(label, by_case):
    if by_case:
        mean, worst = statistics.geometric_mean(by_case.values()), min(by_case, key=by_case.get)
        print(
            f"\n{label}, {len(by_case)} cases: geometric mean {mean:.2f} times our time, "
            f"least {by_case[worst]:.2f} ({worst})."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; default: all")
    parser.add_argument("--only", default="", help="only the cases whose name has this word")
    parser.add_argument("--once", action="store_true", help="one turn for each solver")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    kernel_cases = {}
    for name in arguments.suites or SUITES:
        print(f"\n### {name}\n")
        cases, solvers, *turns = SUITES[name]
        turns = [] if arguments.once else turns
        measured = run([case for case in cases if arguments.only in case.name], solvers, *turns)
        kernel_cases |= measured if solvers == KERNEL_PEERS else {}
    ours, *peers = KERNEL_PEERS
    summarise("All kernel fits, intelex", ratios(kernel_cases, ours, ["intelex"]))
    summarise("All kernel fits, the faster peer", ratios(kernel_cases, ours, peers))
    summarise("Predicting, the faster peer", ratios(kernel_cases, ours, peers, "predict"))


if __name__ == "__main__":
    main()
