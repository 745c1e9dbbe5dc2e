"""The rule engine against a plain evaluator, on random rule books."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holmes_eval.core.errors import InputError
from holmes_eval.logic.decisions import explain
from holmes_eval.logic.rule_books import EXAMPLE, RuleBook, read_rule_book
from holmes_eval.logic.rule_engine import decide, smallest_change, undetermined_case

FACTS = ["f0", "f1", "f2", "f3"]
WORLDS = [frozenset(chosen) for size in range(5) for chosen in combinations(FACTS, size)]


def conditions(names):
    def larger(parts):
        return st.tuples(st.just("not"), parts) | st.tuples(st.sampled_from(["and", "or"]), parts, parts)

    return st.recursive(st.sampled_from(names), larger, max_leaves=4)


def written(condition):
    if isinstance(condition, str):
        return condition
    word, *parts = condition
    return f"not {written(parts[0])}" if word == "not" else f"({written(parts[0])} {word} {written(parts[1])})"


def holds(condition, true):
    if isinstance(condition, str):
        return condition in true
    values = [holds(part, true) for part in condition[1:]]
    return {"not": not values[0], "and": all(values), "or": any(values)}[condition[0]]


@st.composite
def plans(draw):
    concepts = {}
    for name in ("c0", "c1", "c2"):
        concepts[name] = draw(conditions([*FACTS, *concepts]))
    articles = {f"a{n}": (draw(conditions([*FACTS, *concepts])), draw(st.sampled_from("xyz"))) for n in range(4)}
    overrides = draw(
        st.lists(st.sampled_from(list(combinations(draw(st.permutations(list(articles))), 2))), max_size=4)
    )
    ties = {"defence": draw(st.sampled_from([None, articles["a2"][1]])), "earliest_wins": draw(st.booleans())}
    return concepts, articles, overrides, ties | {"otherwise": draw(st.sampled_from([None, "x"]))}


def book_of(concepts, articles, overrides, ties):
    rules = [{"kind": "concept", "name": name, "when": written(when)} for name, when in concepts.items()]
    rules += [
        {"kind": "article", "name": n, "when": written(when), "consequence": c} for n, (when, c) in articles.items()
    ]
    rules += [{"kind": "priority", "winner": winner, "loser": loser} for winner, loser in overrides]
    return read_rule_book({"facts": FACTS, "rules": rules, **ties})


def evaluate(facts, concepts, articles, overrides, ties):
    true = set(facts)
    for name, when in concepts.items():
        true |= {name} if holds(when, true) else set()
    triggered = [name for name, (when, _) in articles.items() if holds(when, true)]
    applicable = [name for name in triggered if not any((other, name) in overrides for other in triggered)]
    results = [articles[name][1] for name in applicable]
    if not results or ties["defence"] in results:
        return applicable, ties["defence"] if results else ties["otherwise"]
    return applicable, results[0] if ties["earliest_wins"] or len(set(results)) == 1 else None


@settings(max_examples=30)
@given(plans(), st.sampled_from(WORLDS))
def test_the_engine_agrees_with_trying_every_case(plan, facts):
    book, expected = book_of(*plan), {world: evaluate(world, *plan) for world in WORLDS}
    assert RuleBook.model_validate_json(book.model_dump_json()) == book
    assert undetermined_case(book) == next((world for world in WORLDS if expected[world][1] is None), None)

    flips = next((flips for flips in WORLDS if expected[facts ^ flips][1] not in (None, expected[facts][1])), None)
    assert smallest_change(book, facts) == (flips and {fact: fact not in facts for fact in flips})

    for world in WORLDS:  # after the searches, which must leave nothing behind in the solver
        decision = decide(book, world)
        assert (decision.applicable, decision.outcome) == expected[world]
    decision = decide(book, facts)
    assert all(claim in decision for step in explain(decision) for claim in (step.claim, *step.because))


def test_the_longest_chain_is_decided_and_explained():
    rules = [{"kind": "concept", "name": f"c{n + 1}", "when": f"c{n}"} for n in range(499)]
    rules.append({"kind": "article", "name": "last", "when": "c499", "consequence": "fine"})
    assert len(explain(decide(read_rule_book({"facts": ["c0"], "rules": rules}), {"c0"}))) > 500


def test_threads_take_turns():
    book = read_rule_book(EXAMPLE)
    with ThreadPoolExecutor(4) as pool:
        outcomes = pool.map(lambda facts: decide(book, facts).outcome, [{"leak"}, {"ties_up"}] * 100)
    assert list(outcomes) == ["fine", "warning"] * 100


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        ([], "valid dictionary"),
        ({**EXAMPLE, "facts": ["two words"]}, "fact 1, name: 'two words' is not a name"),
        ({**EXAMPLE, "facts": [f"f{n}" for n in range(501)]}, "at most 500"),
        ({**EXAMPLE, "rules": []}, "1 to 100 articles"),
        ({**EXAMPLE, "rules": [{"kind": "concept", "name": "c", "when": "(" * 5000}]}, "rule 1, when: Nested"),
        ({**EXAMPLE, "rules": [{"kind": "concept", "name": "c", "when": "Gale(x1)"}]}, "rule 1, when"),
        ({**EXAMPLE, "rules": [{"kind": "concept", "name": "c", "when": ["gale"]}]}, "a condition is text"),
        ({**EXAMPLE, "defence": "pardon"}, "'pardon' is not the consequence"),
        ({**EXAMPLE, "tie": 1}, "tie: Extra inputs"),
    ],
)
def test_bad_books_are_refused_by_place(data, fault):
    with pytest.raises(InputError, match=fault):
        read_rule_book(data)
