// Keys and selection. Every job also works without this file, as plain links and forms.
"use strict";
document.documentElement.classList.add("js");

const one = (selector, within = document) => within.querySelector(selector);
const rows = [...document.querySelectorAll(".row:has([name=id][type=checkbox])")];
const boxes = rows.map((row) => one("[name=id]", row));
const list = rows[0]?.closest("form");
const matching = one("[name=matching]");
const pageBox = one("[data-key=a]");
let cursor = -1;

function moveTo(place) {
  rows[cursor]?.classList.remove("cursor");
  cursor = Math.max(0, Math.min(place, rows.length - 1));
  rows[cursor].classList.add("cursor");
  rows[cursor].scrollIntoView({ block: "nearest" });
  one(".kind", rows[cursor]).focus({ preventScroll: true });
}

function showSelection() {
  if (!pageBox) return;
  const count = boxes.filter((box) => box.checked).length;
  pageBox.checked = count === boxes.length;
  pageBox.indeterminate = count > 0 && count < boxes.length;
  one("[data-selected]").textContent = count ? `${count} selected` : "Select the page";
}

// After a mark, or a look at one alert, the list comes back with the cursor where it was.
function rememberPlace(place) {
  sessionStorage.setItem("place", JSON.stringify([one("[name=back]", list).value, place]));
}

if (list) {
  const [address, place] = JSON.parse(sessionStorage.getItem("place") ?? "[]");
  if (address === one("[name=back]", list).value) moveTo(place);

  list.addEventListener("change", ({ target }) => {
    if (target === pageBox) boxes.forEach((box) => (box.checked = pageBox.checked));
    showSelection();
  });
  list.addEventListener("click", ({ target }) => {
    if (target.matches(".kind")) rememberPlace(rows.indexOf(target.closest(".row")));
  });
  list.addEventListener("submit", (event) => {
    if (!matching?.checked && !boxes.some((box) => box.checked)) {
      if (cursor < 0) {
        // Nothing is judged unseen: the first press only shows which row it would be.
        event.preventDefault();
        return moveTo(0);
      }
      boxes[cursor].checked = true;
    }
    rememberPlace(Math.max(boxes.findIndex((box) => box.checked), 0));
  });
}

// A second press while the first is on its way would mark twice, and undo only one.
let isSending = false;
document.addEventListener("submit", (event) => {
  if (isSending) event.preventDefault();
  isSending ||= !event.defaultPrevented && event.target.method === "post";
});
window.addEventListener("pageshow", () => {
  isSending = false;
  showSelection();
});

for (const select of document.querySelectorAll(".filters select")) {
  select.addEventListener("change", () => select.form.requestSubmit());
}
one("[data-back]")?.addEventListener("click", () => history.back());

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches("select, input:not([type=checkbox])")) {
    if (key === "Escape" || (key === "Enter" && target.closest(".decide"))) {
      event.preventDefault();
      target.blur();
    }
    return;
  }
  const control = one(`[data-key="${CSS.escape(key)}"]`);
  if (list && (key === "j" || key === "k")) moveTo(cursor + (key === "j" ? 1 : -1));
  else if (list && key === "x") {
    if (cursor < 0) moveTo(0);
    boxes[cursor].click();
  } else if (key === "Enter" && cursor >= 0 && target === document.body) {
    one(".kind", rows[cursor]).click();
  } else if (key === "?") one("#help").togglePopover();
  else if (control?.matches("input:not([type=checkbox])")) control.focus();
  else if (control) event.repeat || control.click();
  else if (key === "q") one(".brand").click();
  else return;
  event.preventDefault();
});
