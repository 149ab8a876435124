"""The head-to-head's tables, from records by scenario, method and seed."""

import math
from statistics import fmean, median, stdev

FULL, HALF = "ours", "ours-half"
MOST_LOSS_AT_EQUAL_CPU = 1.1


def tables(results):
    return "\n".join([*_costs(results), "", *_ratios(results)])


def geometric_mean(logs):
    """With its 95% interval by Student's t."""
    from scipy.special import stdtrit

    mean = fmean(logs)
    if len(logs) < 2:
        return f"{math.exp(mean):.3g}"
    margin = stdtrit(len(logs) - 1, 0.975) * stdev(logs) / math.sqrt(len(logs))
    return f"{math.exp(mean):.3g} ({math.exp(mean - margin):.3g} to {math.exp(mean + margin):.3g})"


def _logs(records):
    return {seed: math.log(each["par10"]) for seed, each in records.items() if "par10" in each}


def _row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def _costs(results):
    titles = "Hard PAR10, s", "CPU / budget", "Not in the target", "Runs a configurator run"
    yield _row("Scenario", "Method", "Seeds", *titles)
    yield "|---" * 7 + "|"
    for scenario, methods in results.items():
        for method, records in methods.items():
            done = [each for each in records.values() if "par10" in each]
            failed = sum("failed" in each for each in records.values())
            seeds = f"{len(done)} ({failed} failed)" if failed else len(done)
            if not done:
                yield _row(scenario, method, seeds, *"----")
                continue
            shares = [each["spent"] / each["budget"] for each in done]
            lengths = [length for each in done for length in each["runs"]]
            yield _row(
                scenario,
                method,
                seeds,
                geometric_mean(list(_logs(records).values())),
                f"{fmean(shares):.2f} ({min(shares):.2f} to {max(shares):.2f})",
                f"{fmean(1 - each['target_seconds'] / each['spent'] for each in done):.0%}",
                f"{median(lengths):.0f} (fewest {min(lengths)})",
            )


def against_better_peer(methods, ours):
    """The peer that we do worst against, and the log of our PAR10 over its own, by seed."""
    own, ratios = _logs(methods.get(ours, {})), {}
    for peer in sorted(methods.keys() - {FULL, HALF}):
        theirs = _logs(methods[peer])
        if shared := own.keys() & theirs.keys():
            ratios[peer] = {seed: own[seed] - theirs[seed] for seed in shared}
    return max(ratios.items(), key=lambda item: fmean(item[1].values()), default=None)


def _ratios(results):
    yield _row("Scenario", "Method", "Better peer", "Our PAR10 / the peer's")
    yield "|---" * 4 + "|"
    verdicts = []
    for ours in (FULL, HALF):
        found = {name: against_better_peer(methods, ours) for name, methods in results.items()}
        if not all(found.values()):
            continue
        for name, (peer, logs) in found.items():
            yield _row(name, ours, peer, geometric_mean(list(logs.values())))
        by_scenario = [logs for _, logs in found.values()]
        seeds = set.intersection(*map(set, by_scenario))
        if not seeds:
            continue
        overall = [fmean(logs[seed] for logs in by_scenario) for seed in seeds]
        yield _row("Geometric mean", ours, "", geometric_mean(overall))
        if ours == HALF:
            verdicts.append(("No worse overall at half the CPU", fmean(overall) <= 0))
        else:
            worst = math.exp(max(fmean(logs.values()) for logs in by_scenario))
            claim = "No scenario over 10% worse at equal CPU"
            verdicts.append((claim, worst <= MOST_LOSS_AT_EQUAL_CPU))
    yield ""
    yield from (f"{claim}: {'yes' if holds else 'no'}" for claim, holds in verdicts)
    records = [each for by in results.values() for seeds in by.values() for each in seeds.values()]
    if doubtful := sum(not each.get("fair") for each in records):
        yield f"Provisional: {doubtful} of {len(records)} tunings missing, failed or off budget."
