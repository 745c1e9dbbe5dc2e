// The case browser. Text from models and data only ever enters the page as text nodes.
"use strict";
const $ = (id) => document.getElementById(id);
const { entrants, cases, casesPerPack } = JSON.parse($("index").textContent);
const PAGE = 50;
const MARKS = { right: "✓", wrong: "✗", missing: "?" };
let found = [], start = 0, chosen = null;

cases.forEach((item, number) => {
  item.number = number;
  item.results = item.results.map(([entrant, repeat, outcome, correct, paper, answer], place) => {
    const verdict = correct === null ? "missing" : correct ? "right" : "wrong";
    return { entrant, repeat, outcome, correct, paper, answer, place, verdict };
  });
});

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// A fold whose contents are made when it is first opened.
function fold(heading, contents, open = false, className = "") {
  const details = element("details", { open, className }, element("summary", {}, ...[heading].flat()));
  const fill = () => details.open && details.children.length === 1 && details.append(...contents().filter(Boolean));
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

const panel = (title, text, open) => text && fold(title, () => [element("pre", {}, text)], open);

// Long texts are gzipped in packs, each unpacked when one of its cases is first shown.
const packs = {};
function unpack(name) {
  const bytes = () => Uint8Array.from(atob($(`pack-${name}`).textContent), (character) => character.charCodeAt(0));
  return (packs[name] ??= new Response(new Blob([bytes()]).stream().pipeThrough(new DecompressionStream("gzip"))).json());
}

function wanted(result) {
  const model = $("model").value, outcome = $("outcome").value;
  return (!model || entrants[result.entrant] === model) && (!outcome || [result.verdict, result.outcome].includes(outcome));
}

const differ = (results, field) => new Set(results.map((result) => result[field])).size > 1;
const DISAGREEMENTS = {
  "": () => true,
  verdicts: (graded) => differ(graded, "correct"),
  answers: (graded) => differ(graded, "answer"),
  gold: (graded) => graded.length > 0 && graded.every((result) => !result.correct),
  scorers: (graded) => graded.some((result) => wanted(result) && result.paper !== null && result.paper !== result.correct),
  disputed: (graded, item) => item.disputed,
};

function stepTable(steps) {
  const rows = steps.map(([text, verdict, kind, why]) =>
    element("tr", {}, element("td", {}, text), element("td", { className: kind }, verdict), element("td", {}, why)));
  return element("table", { className: "steps" }, element("tbody", {}, ...rows));
}

function resultView(result, { exchanges, steps, note }, text, open) {
  const scored = result.paper !== null && result.paper !== result.correct;
  const heading = [
    element("b", { className: result.verdict }, `${MARKS[result.verdict]} ${result.verdict}`),
    element("b", {}, entrants[result.entrant] + (result.repeat ? `, repeat ${result.repeat + 1}` : "")),
    element("span", {}, result.outcome === "answered" ? result.answer : result.outcome),
    scored && element("small", {}, `${result.paper ? "right" : "wrong"} by the paper's scoring`),
  ];
  const exchange = ([step, messages, thinking, reply], number) => {
    const which = exchanges.length > 1 ? ` (${step})` : "";
    const prompt = () => messages.flatMap(([role, content]) => [element("small", {}, role), element("pre", {}, text(content))]);
    return [
      messages.length ? fold(`Prompt${which}`, prompt) : !number && element("small", {}, "The prompt was not recorded."),
      panel(`Thinking${which}`, text(thinking)),
      panel(`Reply${which}`, text(reply) || "(empty)", number === exchanges.length - 1),
    ];
  };
  const contents = () => [
    panel("Note", note, !steps.length),
    ...exchanges.flatMap(exchange),
    steps.length > 0 && fold("Verdict on each step", () => [stepTable(steps)], true),
    !exchanges.length && element("p", {}, "There is no reply."),
  ];
  return fold(heading, contents, open, "result");
}

async function showCase(item) {
  chosen = item;
  for (const button of $("list").children) button.ariaCurrent = button.item === item ? "true" : null;
  if (!item) return $("detail").replaceChildren(element("p", {}, "No case fits these filters."));
  const [shared, pack] = await Promise.all([unpack("shared"), unpack(Math.floor(item.number / casesPerPack))]);
  if (chosen !== item) return;
  const text = (number) => pack.texts[number] ?? shared[number];
  const { context, question, gold, trace, results } = pack.cases[item.number % casesPerPack];
  const ordered = [...item.results].sort((a, b) => wanted(b) - wanted(a));
  $("detail").replaceChildren(element("div", {},
    element("h3", {}, `${item.id} · ${item.benchmark}`),
    panel("Rules or premises", text(context), text(context).length < 1500),
    panel("Case", text(question), true),
    panel(item.disputed ? "Gold (disputed by the audit)" : "Gold", text(gold), true),
    panel("Gold reasoning", text(trace)),
    element("h4", {}, "Replies"),
    ...ordered.map((result, place) => resultView(result, results[result.place], text, place === 0))));
}

function showPage() {
  const shown = found.slice(start, start + PAGE);
  $("list").replaceChildren(...shown.map((item) => {
    const marks = item.results.map((result) => element("span",
      { className: wanted(result) ? result.verdict : "passed-over", title: entrants[result.entrant] }, MARKS[result.verdict]));
    return element("button", { item, onclick: () => showCase(item) },
      item.id, element("small", {}, item.benchmark), element("div", { className: "marks" }, ...marks));
  }));
  $("list").scrollTop = 0;
  $("count").textContent = `${shown.length ? `${start + 1}–${start + shown.length} of ` : ""}${found.length} cases`;
  $("previous").disabled = start === 0;
  $("next").disabled = start + PAGE >= found.length;
  showCase(shown[0]);
}

function filter() {
  const benchmark = $("benchmark").value, search = $("search").value.trim().toLowerCase();
  const disagrees = DISAGREEMENTS[$("disagreement").value];
  found = cases.filter((item) => (!benchmark || item.benchmark === benchmark) && item.id.toLowerCase().includes(search)
    && item.results.some(wanted) && disagrees(item.results.filter((result) => result.correct !== null), item));
  start = 0;
  showPage();
}

const offer = (id, names) => new Set(names).forEach((name) => $(id).add(new Option(name, name)));
offer("model", entrants);
offer("benchmark", cases.map((item) => item.benchmark));
offer("outcome", cases.flatMap((item) => item.results.map((result) => result.outcome)).sort());
$("filters").addEventListener("input", filter);
$("previous").onclick = () => { start -= PAGE; showPage(); };
$("next").onclick = () => { start += PAGE; showPage(); };
filter();
