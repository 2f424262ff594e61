// One case, with each provider's answer side by side.

const dialog = byId("case");
let openRow;

const part = (title, open, ...content) => el("details", { open: open && "" }, el("summary", {}, title), content);
const block = (...content) => el("pre", { tabindex: 0 }, content);

function patchLine(line) {
  const status = /^(diff |index |@@|\+\+\+ |--- )/.test(line) ? "skipped" : { "+": "passed", "-": "failed" }[line[0]];
  return status ? el("span", { class: status }, line + "\n") : line + "\n";
}

function drawTrial(trial, promptAbove) {
  const { reason, checks, steps, attempts } = trial;
  return [
    el("p", {}, badge(trial.status), " ", el("span", { class: "quiet" }, trial.facts?.join(" · "))),
    reason && !checks?.length && el("p", { class: "reason " + trial.status }, `${reason.kind}: ${reason.message}`),
    trial.warnings?.map((warning) => el("p", { class: "reason error" }, warning)),
    trial.prompt !== promptAbove && part("Its own prompt", false, block(trial.prompt)),
    trial.answer !== null && part("Answer", true, block(trial.answer)),
    checks?.length > 0 && part("Checks", true, checks.map((check) => [el("p", {}, mark(check.status), " ", check.name), check.message && block(check.message)])),
    trial.patch && part("Patch", true, block(trial.patch.trimEnd().split("\n").map(patchLine))),
    steps && part(`Transcript, ${counted(steps.length, "step")}`, false,
      steps.map((step) => [el("h4", {}, step.title, " ", el("span", { class: "quiet" }, step.at)), step.text && block(step.text)])),
    attempts && part(counted(attempts.length, "attempt"), false, attempts.map((attempt) => block(attempt))),
    trial.cut && el("p", { class: "reason skipped" }, `Some text is cut here. "agentbatch show" has all of ${trial.id}.`),
  ];
}

async function drawAnswers(cell, promptAbove) {
  const body = el("div", {});
  const choose = async (repeat) => {
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === repeat));
    put(body, drawTrial(await trialAt(cell.first + repeat), promptAbove));
  };
  const buttons = [...cell.statuses].map((letter, i) =>
    el("button", { type: "button", class: statusOf[letter], "aria-label": `Repeat ${i + 1}, ${statusOf[letter]}`, onclick: () => choose(i) }, `${i + 1} ${symbolOf[statusOf[letter]]}`));
  await choose(Math.max(cell.statuses.search(/[^p]/), 0)); // one that did not pass is the one to read
  return el("article", { class: "card", style: seriesOf(cell.provider) },
    el("header", {}, el("h3", {}, el("span", { class: "swatch" }), cell.provider), buttons.length > 1 && buttons), body);
}

async function openCase(row) {
  if (!row) return;
  openRow = row;
  const { prompt, vars } = await trialAt(row.first);
  const answers = [];
  for (const cell of row.cells) answers.push(await drawAnswers(cell, prompt));
  if (openRow !== row) return; // another was asked for meanwhile
  put(byId("case-title"), `${row.job} / ${row.id}`);
  put(byId("case-body"),
    part("Prompt", true, block(prompt)),
    vars && part("Variables", false, vars.map(([name, value]) => [el("h4", {}, name), block(value)])),
    el("div", { class: "answers" }, answers));
  if (!dialog.open) dialog.showModal();
  if (!dialog.contains(document.activeElement)) byId("close").focus();
  dialog.scrollTop = 0;
}

const stepCase = (by) => openCase(shownRows[shownRows.indexOf(openRow) + by]);
byId("previous").addEventListener("click", () => stepCase(-1));
byId("next").addEventListener("click", () => stepCase(1));
byId("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if ((key === "j" || key === "k") && !ctrlKey && !metaKey) stepCase(key === "j" ? 1 : -1);
});
