// Asks the server what to show at the page's address, and puts each part that has changed in its place.

const POLL_MILLISECONDS = 300;

const element = (id) => document.getElementById(id);
const place = () => new URLSearchParams(location.search);
const drawn = new Map();
let seen = "";
let lastFigure = null;
let latestRequest = 0;

// The token leaves the address, so that no bookmark or shared link holds it.
function keepToken() {
  const query = place();
  if (query.has("token")) {
    localStorage.setItem("token", query.get("token"));
    query.delete("token");
    history.replaceState(null, "", `/?${query}`);
  }
}

async function ask(url, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(url, { ...options, headers, cache: "no-store" }).catch(() => {
    throw new Error("The page's server has ended. To go on: skyd web");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function refresh() {
  const request = ++latestRequest;
  const query = place();
  query.set("seen", seen);
  try {
    const response = await ask(`/view?${query}`);
    const view = response.status === 204 ? null : await response.json();
    if (request !== latestRequest) return;
    element("problem").textContent = "";
    if (view) show(view);
  } catch (error) {
    if (request === latestRequest) element("problem").textContent = error.message;
  }
}

function show(view) {
  seen = view.version ?? "";
  document.title = view.title;
  element("searches").hidden = Boolean(view.figure);
  element("search").hidden = !view.figure;

  const focused = document.activeElement.id;
  const chosenBefore = chosenRow()?.id;
  for (const [id, html] of Object.entries(view.parts)) {
    if (drawn.get(id) !== html) element(id).innerHTML = html; // the server has escaped every text in it
    drawn.set(id, html);
  }
  const row = chosenRow();
  if (row && row.id !== chosenBefore) scrollListTo(row);
  const toFocus = focused.startsWith("row-") ? row : element(focused);
  toFocus?.focus({ preventScroll: true });
  if (view.figure) drawChart(view.figure);
}

const chosenRow = () => document.querySelector("#candidates [aria-current]");

function scrollListTo(row) {
  const list = element("candidates");
  const top = row.offsetTop - list.scrollTop;
  if (top < 0 || top + row.offsetHeight > list.clientHeight) list.scrollTop = row.offsetTop - list.clientHeight / 2;
}

function drawChart(figure) {
  const text = JSON.stringify([figure, getComputedStyle(document.body).color]);
  if (text === lastFigure) return;
  const layout = {
    ...figure.layout,
    uirevision: `${place().get("ref")} ${place().get("axis")}`, // a zoom lasts until these change
    font: { color: getComputedStyle(document.body).color, family: "system-ui, sans-serif" },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { t: 12, r: 12, b: 40, l: 50 },
    showlegend: false,
  };
  const chart = element("chart");
  Plotly.react(chart, figure.data, layout, { displayModeBar: false, responsive: true });
  if (lastFigure === null) chart.on("plotly_click", ({ points }) => choose(points[0].customdata));
  lastFigure = text;
}

function choose(candidate) {
  const query = place();
  query.set("candidate", candidate);
  query.delete("page");
  go(`/?${query}`);
}

function go(url) {
  history.pushState(null, "", url);
  refresh();
}

async function act(order) {
  try {
    const body = JSON.stringify({ ref: place().get("ref"), ...order });
    element("answer").textContent = await (await ask("/act", { method: "POST", body })).text();
    return true;
  } catch (error) {
    element("answer").textContent = error.message;
    return false;
  }
}

function press({ action, isDone }) {
  if (action === "stop" && !confirm("Stop the search, for every viewer? It can be resumed.")) return;
  if (!isDone) return act({ action });
  const answer = prompt("Go on for how many more evaluations?", "10");
  if (answer) act({ action, evaluations: Number(answer) });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  const button = event.target.closest("button[data-action]");
  if (button) press(button.dataset);
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    go(link.href);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
  const arrows = event.target.matches(".row") ? { ArrowUp: "k", ArrowDown: "j" } : {};
  const key = arrows[event.key] ?? event.key;
  const link = [...document.querySelectorAll("#search:not([hidden]) [data-key]")].find((each) => each.dataset.key === key);
  if (link) {
    event.preventDefault();
    go(link.href);
  }
});

element("steer").addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (await act({ action: "steer", text: form.elements.text.value })) form.reset();
});

addEventListener("popstate", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => (seen = ""));

keepToken();
while (true) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
}
