// Finds sections, in place of Sphinx's search for pages. sections.js holds their text.

function marked(text, pattern) {
  return text.split(pattern).map((part, place) =>
    place % 2 ? Object.assign(document.createElement("mark"), { textContent: part }) : part);
}

Search.performSearch = (query) => {
  const words = query.trim().split(/\s+/).map((word) => word.replace(/[^\p{L}\p{N}\w-]/gu, "\\$&"));
  const [phrase, any] = [words.join("\\s+"), words.join("|")].map((text) => new RegExp(`(${text})`, "gi"));
  const count = (text, pattern) => text.match(pattern)?.length ?? 0;
  const score = ({ title, text }) =>
    10 * count(title, phrase) + 3 * count(title, any) + 3 * Math.sqrt(count(text, phrase)) + Math.log1p(count(text, any));
  const found = SECTIONS
    .filter(({ title, text }) => words.every((word) => new RegExp(word, "i").test(`${title} ${text}`)))
    .sort((one, other) => score(other) - score(one));
  const list = Object.assign(document.createElement("ul"), { className: "search" });
  for (const { page, title, address, anchor, text } of found) {
    const [link, snippet] = ["a", "p"].map((tag) => document.createElement(tag));
    link.href = `${address}?highlight=${encodeURIComponent(query)}#${anchor}`;
    link.append(...marked(page === title ? title : `${page} › ${title}`, any));
    const at = text.search(phrase) < 0 ? text.search(any) : text.search(phrase);
    const start = text.lastIndexOf(" ", Math.max(at - 90, 0)) + 1;
    snippet.append(start ? "… " : "", ...marked(text.slice(start, start + 260), any), " …");
    list.appendChild(document.createElement("li")).append(link, snippet);
  }
  document.querySelector("#search-results").replaceChildren(`${found.length} section(s) hold every word.`, list);
};
