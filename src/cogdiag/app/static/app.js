// Every change posts the screen's form, and the page is patched with the answer.

import { markTabStop } from "./grid.js";
import { patch } from "./patch.js";

const POLL_MILLISECONDS = 400;
const form = document.getElementById("screen");
const byId = (id) => document.getElementById(id);

let queue = Promise.resolve(); // one request at a time, so that they arrive in order
let waiting = 0;
let changes = 0;
let isLeaving = false;
let poll;

function later(work) {
  waiting++;
  queue = queue
    .then(() => isLeaving || work())
    .catch(reportError)
    .finally(() => document.body.classList.toggle("busy", --waiting > 0));
}

function complain(text, place = byId("trouble")) {
  place.textContent = text;
  place.hidden = !text;
}

function leave(address) {
  isLeaving = true;
  location.assign(address);
}

function save(action = "") {
  const change = ++changes;
  document.body.classList.add("busy");
  later(async () => {
    if (!action && change !== changes) return; // a later one sends the same, and more
    const body = new FormData(form);
    body.set("action", action);
    if (byId("upload")) byId("upload").value = "";
    const sent = changes;
    await show({ method: "POST", body }, () => action || sent === changes);
  });
}

function refresh() {
  later(async () => {
    const sent = changes;
    await show({}, () => sent === changes && waiting === 1);
  });
}

async function show(request, isUpToDate) {
  const response = await fetch(location.href, request).catch(() => null);
  if (!response) return complain("cogdiag does not answer. If its window was closed, start it again.");
  if (response.redirected || response.status === 410) return leave(response.url);
  if (!response.ok) return complain(`cogdiag could not do that: ${await response.text()}`);
  complain("");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (isUpToDate()) {
    const focused = document.activeElement;
    patch(form, page.getElementById("screen"));
    const lost = !focused.isConnected && form.querySelector("[data-outcome]");
    reveal(byId(form.dataset.focus) ?? lost);
  }
  settle();
}

function reveal(element) {
  if (!element) return;
  element.closest("details")?.setAttribute("open", "");
  element.focus();
  if (element.matches("[name=skill]")) element.select();
}

function settle() {
  markTabStop();
  form.querySelectorAll("iframe").forEach(fitFrame);
  clearTimeout(poll);
  if (form.querySelector("[data-running]")) poll = setTimeout(refresh, POLL_MILLISECONDS);
}

function fitFrame(frame) {
  const page = frame.contentDocument?.body;
  if (page) frame.style.height = `${page.offsetHeight + 20}px`;
}

function upload() {
  const input = byId("upload");
  const bytes = [...input.files].reduce((sum, file) => sum + file.size, 0);
  if (bytes <= input.dataset.mostBytes && input.files.length <= input.dataset.mostFiles) return save("added");
  input.value = "";
  complain(input.dataset.refusal, byId("refusal"));
}

form.addEventListener("change", ({ target }) => {
  delete target.dataset.typing;
  if (target.id === "upload") upload();
  else save();
});

form.addEventListener("input", ({ target }) => {
  if (target.matches("[type=text], [type=search]")) target.dataset.typing = "";
  if ("live" in target.dataset) save();
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const { value, dataset } = event.submitter;
  if (!dataset.confirm || confirm(dataset.confirm)) save(value);
});

addEventListener("click", (event) => {
  const control = event.target.closest("a, [data-copy], [data-print]");
  if (!control || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (control.dataset.copy) {
    navigator.clipboard.writeText(byId(control.dataset.copy).textContent).then(() => (control.textContent = "Copied"));
  } else if ("print" in control.dataset) {
    form.querySelector("iframe").contentWindow.print();
  } else if (control.getAttribute("href").startsWith("#")) {
    event.preventDefault();
    reveal(byId(control.hash.slice(1)));
  } else if ("inPlace" in control.dataset) {
    event.preventDefault();
    history.replaceState(null, "", control.href);
    refresh();
  } else if (waiting && !control.matches("[download], [target]")) {
    event.preventDefault(); // the last change is still on its way
    later(() => leave(control.href));
  }
});

// A file may be dropped anywhere. Left to itself, the browser would leave the page to show it.
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name !== "drop" || !byId("upload")) return;
    byId("upload").files = event.dataTransfer.files;
    upload();
  });
}

// The server keeps this tab's files for as long as this socket is open.
function stayPresent() {
  const socket = new WebSocket(new URL("presence", location.href.replace("http", "ws")));
  socket.onclose = () => setTimeout(() => (refresh(), stayPresent()), 2000);
}

stayPresent();
navigator.locks.request("cogdiag", { mode: "shared" }, () => new Promise(() => {})); // or it may be frozen
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
addEventListener("resize", settle);
form.addEventListener("load", settle, true);
reveal(byId(location.hash.slice(1)) ?? byId("cancel"));
settle();
