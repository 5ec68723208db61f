"use strict";
// The page is complete without this. Text is only ever set as text.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function showLocalTimes() {
  const zone = new Intl.DateTimeFormat("en", { timeZoneName: "short" });
  const two = (number) => String(number).padStart(2, "0");
  for (const time of all("time")) {
    const at = new Date(time.dateTime);
    const name = zone.formatToParts(at).find((part) => part.type === "timeZoneName").value;
    const day = `${at.getFullYear()}-${two(at.getMonth() + 1)}-${two(at.getDate())}`;
    time.textContent = `${day} ${two(at.getHours())}:${two(at.getMinutes())} ${name}`;
  }
}

function enableMap(section) {
  const tiles = all(".tile", section);
  const legends = all(".legend", section);
  const choice = section.querySelector(".choice");
  const readout = section.querySelector("#readout");
  const notes = { thin: " (thin sample)", none: " (not measured)" };

  function colourBy(column) {
    legends.forEach((legend, index) => (legend.hidden = index !== column));
    readout.textContent = "";
    for (const tile of tiles) {
      tile.title = tile.dataset.about;
      if (tile.dataset.looks) {
        const [shade, text] = JSON.parse(tile.dataset.looks)[column];
        tile.dataset.shade = shade;
        tile.querySelector(".figure").textContent = text;
        tile.title += `. ${legends[column].dataset.title}: ${text}${notes[shade] ?? ""}`;
      }
    }
  }

  // The map is one stop for Tab, and arrow keys move inside it.
  tiles.forEach((tile, index) => {
    tile.tabIndex = index ? -1 : 0;
    for (const event of ["focus", "pointerenter"]) {
      tile.addEventListener(event, () => (readout.textContent = tile.title));
    }
    tile.addEventListener("keydown", (event) => {
      const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
      if (!step || event.altKey || event.metaKey) return;
      event.preventDefault();
      const next = tiles.at((index + step) % tiles.length);
      tiles.forEach((each) => (each.tabIndex = each === next ? 0 : -1));
      next.focus();
    });
  });
  choice.addEventListener("change", (event) => colourBy(Number(event.target.value)));
  choice.hidden = false;
  colourBy(0);
}

function sortBy(table, header) {
  const column = header.cellIndex;
  const was = header.getAttribute("aria-sort");
  const rising = was ? was === "descending" : column === 0;
  all("[aria-sort]", table).forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", rising ? "ascending" : "descending");
  const compare = column ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const body = table.tBodies[0];
  const rows = [...body.rows].map((row) => [row.cells[column].dataset.value, row]);
  // What was not measured is neither high nor low: it goes last both ways.
  const measured = rows.filter(([value]) => value !== undefined);
  measured.sort(([a], [b]) => (rising ? compare(a, b) : compare(b, a)));
  for (const [, row] of [...measured, ...rows.filter(([value]) => value === undefined)]) body.append(row);
}

function enableSorting(table) {
  for (const header of all("thead th", table)) {
    const button = document.createElement("button");
    button.type = "button";
    button.append(...header.childNodes);
    button.addEventListener("click", () => sortBy(table, header));
    header.append(button);
  }
}

function enableFilter(filter) {
  const input = filter.querySelector("input");
  const rows = all("#prefixes tbody tr");
  input.addEventListener("input", () => {
    const wanted = input.value.trim().toLowerCase();
    for (const row of rows) row.hidden = !row.cells[0].dataset.value.toLowerCase().includes(wanted);
    const shown = rows.filter((row) => !row.hidden).length;
    filter.querySelector("span").textContent = wanted ? `${shown} of ${rows.length}` : "";
  });
  filter.hidden = false;
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.text);
    return true;
  } catch {
    // A processor reached over plain HTTP has no clipboard API.
    getSelection().selectAllChildren(button.previousElementSibling);
    return document.execCommand("copy");
  }
}

function enableCopying(button) {
  const status = document.getElementById("status");
  button.addEventListener("click", async () => {
    button.textContent = status.textContent = (await copy(button)) ? "Copied" : "Selected";
    setTimeout(() => {
      button.textContent = "Copy";
      status.textContent = "";
    }, 2000);
  });
  button.hidden = false;
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.matches("details")) target.open = true;
  if (target?.matches("tr[hidden]")) {
    const input = document.querySelector("#filter input");
    input.value = "";
    input.dispatchEvent(new Event("input"));
  }
}

showLocalTimes();
all("#map").forEach(enableMap);
all(".sortable").forEach(enableSorting);
all("#filter").forEach(enableFilter);
all(".copy").forEach(enableCopying);
all("a[href^='#']").forEach((link) => link.addEventListener("click", () => reveal(link.hash)));
reveal(location.hash);
