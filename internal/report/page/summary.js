// The head of the page, the leaderboard and the comparison.

function drawHead() {
  const { run } = index;
  const commit = run.git_commit && "commit " + run.git_commit.slice(0, 10);
  put(byId("about"), [run.description, run.id, new Date(run.started_at).toLocaleString(), commit].filter(Boolean).join(" · "));
  put(byId("verdict"), index.verdict).className = index.gate_met ? "passed" : run.complete ? "failed" : "error";
  put(byId("job"), el("option", { value: "" }, "All"), jobs.map((job) => el("option", { value: job }, job)));
  byId("job-choice").hidden = jobs.length < 2;
  byId("theme").addEventListener("click", () => {
    const { style } = document.documentElement;
    const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
  });
}

// Returns the groups of a job, or of all jobs, the best first.
function ranked(job) {
  const only = job || (jobs.length === 1 ? jobs[0] : undefined);
  return index.groups.filter((group) => group.job === only).sort((a, b) => (b.pass_rate ?? -1) - (a.pass_rate ?? -1));
}

function range(group) {
  if (!group.ci95) return null;
  const [low, high] = group.ci95.map((share) => 100 * share);
  return el("div", { class: "track" },
    el("div", { class: "interval", style: { left: low + "%", width: high - low + "%" } }),
    el("div", { class: "estimate", style: { left: 100 * group.pass_rate + "%" } }));
}

function gateOf(group) {
  const gates = index.groups.filter((g) => g.job && g.provider === group.provider && (!group.job || g === group)).map((g) => g.figures.Gate);
  const worst = ["incomplete", "missed", "met"].find((gate) => gates.includes(gate));
  return badge({ incomplete: "error", missed: "failed", met: "passed" }[worst], worst);
}

function drawLeaderboard(job) {
  const groups = ranked(job);
  const titles = ["95% interval", "Passed", "Failed", "Error", "Skipped", "Pending", "Median", "p95", "Tokens", "Cost", "Per pass"]
    .filter((title) => title in groups[0].figures && (title !== "Skipped" || groups.some((group) => group.skipped)));
  const figure = (tag, text) => el(tag, { class: "figure" }, text);
  const row = (group) => {
    const program = index.run.providers[group.provider];
    return el("tr", { style: seriesOf(group.provider) },
      el("th", { scope: "row" }, el("span", { class: "swatch" }), group.provider, program?.version && el("small", { class: "quiet" }, `${program.use} ${program.version}`)),
      figure("td", el("strong", {}, group.figures["Pass rate"] ?? "-")),
      el("td", { class: "range" }, range(group)),
      titles.map((title) => figure("td", group.figures[title])),
      el("td", {}, gateOf(group)));
  };
  put(byId("leaderboard"),
    el("thead", {}, el("tr", {}, el("th", {}, "Provider"), figure("th", "Pass rate"), el("td", {}), titles.map((title) => figure("th", title)), el("th", {}, "Gate"))),
    el("tbody", {}, groups.map(row)));

  const mostNotes = 20;
  const noted = index.groups.filter((group) => group.notes && (!job || group.job === job)).slice(0, mostNotes);
  put(byId("notes"), noted.map((group) => el("li", {}, `${group.job} on ${group.provider}: ${group.notes.join("; ")}.`)));
}

function drawComparison(job) {
  const pairs = (index.comparison ?? []).filter((pair) => !job || pair.job === job).sort((a, b) => a.difference - b.difference);
  const flip = (pair, { case: id, first, second }) =>
    el("button", {
      type: "button",
      class: second.passed / second.trials < first.passed / first.trials ? "failed" : "passed",
      onclick: () => openCase(index.cases.find((row) => row.job === pair.job && row.id === id)),
    }, `${id}: ${first.passed}/${first.trials} → ${second.passed}/${second.trials}`);
  const card = (pair) =>
    el("div", { class: "card" },
      el("h3", {}, pair.title, " ", pair.within_noise ? badge("skipped", "within noise") : pair.difference > 0 ? badge("passed", "better") : badge("failed", "worse")),
      el("p", {}, pair.figures.replace("->", "→"), " ", el("span", { class: "quiet" }, pair.notes.slice(1).join(" "))),
      pair.flipped.length > 0 && part("Cases that flipped", !pair.within_noise, el("div", { class: "controls" }, pair.flipped.map((flipped) => flip(pair, flipped)))));
  put(byId("comparison"), put(byId("comparison-title"), "Against the baseline, " + index.baseline), pairs.map(card)).hidden = pairs.length === 0;
}
