// The pages work without this script. It loads diffs in place, keeps a page current, and adds a few keys.
// All HTML comes from the server's templates; nothing here builds any from text.
"use strict";

const main = document.querySelector("main");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Parts: an element with data-part is filled from that address when it comes into view, or is asked for.

const inView = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) load(entry.target);
}, { rootMargin: "600px" });

async function load(part) {
  if (part.dataset.loaded) return;
  part.dataset.loaded = "soon";
  inView.unobserve(part);
  const link = part.querySelector(":scope > .load") ?? {};
  link.textContent = "Loading…";
  try {
    const response = await fetch(part.dataset.part, { headers: { "Everyline-Part": "1" } });
    if (response.status >= 500) throw new Error(response.statusText);
    const html = await response.text();
    const focused = part.contains(document.activeElement);
    part.innerHTML = html;
    part.dataset.loaded = "yes";
    if (focused) {
      part.tabIndex = -1;
      part.focus({ preventScroll: true });
    }
  } catch {
    link.textContent = "This could not be loaded. Try again";
    part.dataset.asked = "";
    delete part.dataset.loaded;
  }
}

function prepare(root) {
  for (const part of root.querySelectorAll("[data-part]:not([data-loaded], [data-asked])")) {
    if (!part.closest("details:not([open])")) inView.observe(part);
  }
  for (const time of root.querySelectorAll("time[data-clock]")) {
    time.textContent = new Date(time.dateTime).toLocaleTimeString("en-GB");
  }
}

document.addEventListener("toggle", (event) => prepare(event.target), true);

document.addEventListener("click", (event) => {
  const link = event.target.closest("a.load");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  load(link.parentElement);
});

// An action in a checkout runs the checks before it answers.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.target.dataset.sent) return event.preventDefault();
  const button = event.submitter, label = button.textContent;
  event.target.dataset.sent = "yes";
  button.textContent = "Working…";
  addEventListener("pageshow", () => {
    delete event.target.dataset.sent;
    button.textContent = label;
  }, { once: true });
});

// Live: the page is asked for again, and changed in place, so that focus and whatever is unfolded stay.

const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || node.dataset?.part || ""}`;

function morph(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.matches("[data-part], [data-clock], form[role=search]") || shown.isEqualNode(fresh)) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) shown.setAttribute(name, fresh.getAttribute(name));
    else shown.removeAttribute(name);
  }
  if (shown.hasAttribute("data-whole")) return shown.replaceChildren(...fresh.childNodes);

  const spare = Map.groupBy(shown.childNodes, keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const old = spare.get(keyOf(child))?.shift();
    if (old) morph(old, child);
    return old ?? child;
  });
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  // Moving an element takes its focus away, so text moves around the elements.
  let next = null;
  const elements = wanted.filter((node) => node.nodeType === Node.ELEMENT_NODE);
  elements.forEach((node, i) => shown.children[i] === node || shown.insertBefore(node, shown.children[i] ?? null));
  for (const node of wanted.reverse()) {
    if (node.nodeType !== Node.ELEMENT_NODE && (node.parentNode !== shown || node.nextSibling !== next)) shown.insertBefore(node, next);
    next = node;
  }
}

async function follow() {
  const connection = document.getElementById("connection"), wasLive = main.dataset.live;
  while (main.dataset.live) {
    await pause(main.dataset.live === "list" ? 5000 : 1000);
    if (document.hidden) continue;
    try {
      const response = await fetch(location.href, { headers: { "Everyline-Shown": main.dataset.live } });
      if (response.status >= 500) throw new Error(response.statusText);
      connection.textContent = "";
      if (response.status === 204) continue;
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      morph(main, page.querySelector("main"));
      document.title = page.title;
      prepare(main);
    } catch {
      connection.textContent = "Reconnecting…";
      await pause(4000);
    }
  }
  // A diff that was loaded meanwhile lacks its findings or its button.
  for (const part of wasLive ? main.querySelectorAll(".file > [data-loaded=yes]") : []) {
    delete part.dataset.loaded;
    load(part);
  }
}

// Keys: j and k move through files, steps and tasks; / goes to the filter.

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input:not([type=radio]), select")) return;
  if (event.key === "/") {
    event.preventDefault();
    main.querySelector("[role=search] input")?.focus();
  } else if (event.key === "j" || event.key === "k") {
    const stops = [...main.querySelectorAll(".file > summary, .steps summary, [data-stop]")];
    const side = event.key === "j" ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
    if (event.key === "k") stops.reverse();
    stops.find((stop) => document.activeElement.compareDocumentPosition(stop) & side && stop.checkVisibility())?.focus();
  }
});

prepare(main);
follow();
