"""The model card that describes a registered version."""

import re

from missfit.report.words import Facts, damage, number, outage_costs, verdict, worries

MOST_WORRIES = 3
MOST_CHARACTERS = 4_900


def _plain(text: str) -> str:
    """The registry renders Markdown, and column names must stay text."""
    return re.sub(r"([\\`*_\[\]<>|~&])", r"\\\1", " ".join(text.split()))


def model_card(profile: Facts, result: Facts) -> str:
    """The card in Markdown, from the contents of profile.json (`profile`) and evaluation.json (`result`)."""
    costs = result["costs"]
    goal = f"a false alarm costing {number(costs['fp'])} and a miss {number(costs['fn'])}" if costs["given"] else "MCC"
    threshold = f" It flags from a probability of {result['threshold']:.3g}." if result["threshold"] is not None else ""
    origin = "generated rows" if result["generated"] else "rows"
    damaged = ", ".join(f"{number(round(cost))} with {damage(kind)}" for kind, cost in outage_costs(result).items())
    parts = {
        "Model": f"{result['model']}, tuned for {goal}.{threshold}",
        "Data": f"{profile['rows']:,} {origin} of {len(profile['missing'])} sensors, to predict '{profile['target']}'.",
        "Result": " ".join(verdict(result)),
        "Outage": f"The cost is {damaged}.",
        "Watch": " ".join(worries(profile, result)[:MOST_WORRIES]) or "Nothing stood out.",
    }
    return "\n\n".join(f"**{name}:** {_plain(text)}" for name, text in parts.items())[:MOST_CHARACTERS]
