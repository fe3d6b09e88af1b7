// Finds sections, names and claims, in place of Sphinx's search for pages.
// sections.js holds their text, and Lunr matches the words and scores them.

const WORD = /([\p{L}\p{M}\p{N}_]+)/gu;
const BOOSTS = { title: 5, text: 1, code: 0.3 };
const SNIPPET_LEAD = 90;  // characters before the first match
const SNIPPET_LENGTH = 260;

let entries, index;  // made for the first search

const wordsOf = (text) => text.toLowerCase().match(WORD) ?? [];
const isTelling = (word) => lunr.stopWordFilter(word) !== undefined;

// Returns the form in which a word is indexed: its stem, with no accents.
function termOf(word) {
  const plain = word.toLowerCase().normalize("NFD").replace(/\p{M}/gu, "");
  const stem = lunr.stemmer(new lunr.Token(plain)).toString();
  // Lunr can confuse words that hold ASCII digits, so they get full-width ones.
  return stem.replace(/\d/g, (digit) => String.fromCharCode(0xff10 + Number(digit)));
}

// Returns the terms of each field of each entry.
function termsOfEntries() {
  return SECTIONS.map((entry) => {
    const fields = Object.keys(BOOSTS).map((field) => [field, wordsOf(entry[field]).map(termOf)]);
    return Object.fromEntries(fields);
  });
}

function indexOf(entries) {
  return lunr((builder) => {
    builder.pipeline.reset();  // termOf has done its work
    builder.searchPipeline.reset();
    Object.entries(BOOSTS).forEach(([field, boost]) => builder.field(field, { boost }));
    entries.forEach((fields, id) => builder.add({ ...fields, id }));
  });
}

// Returns the entries that hold every term, best first. `optionsFor` says how each may match.
function holding(index, terms, optionsFor) {
  const presence = lunr.Query.presence.REQUIRED;
  return index.query((query) => terms.forEach((term) => query.term(term, { presence, ...optionsFor(term) })));
}

// Ranks an entry by how it holds the terms in a row: as its title, in its title, or in its text.
function closeness({ title, text }, terms) {
  const phrase = ` ${terms.join(" ")} `;
  const heading = ` ${title.join(" ")} `;
  if (heading === phrase) return 3;
  if (terms.length === 1) return 0;  // Lunr's score says the rest
  if (heading.includes(phrase)) return 2;
  return ` ${text.join(" ")} `.includes(phrase) ? 1 : 0;
}

// Whole words come first, and then longer words that begin so. If neither is found, a typo is forgiven.
function find(query) {
  const words = wordsOf(query);
  if (!words.length) return [];
  const terms = (words.some(isTelling) ? words.filter(isTelling) : words).map(termOf);
  entries ??= termsOfEntries();
  index ??= indexOf(entries);

  const phrase = words.map(termOf);
  const rank = ({ ref }) => closeness(entries[ref], phrase);
  const whole = holding(index, terms, () => ({})).sort((one, other) => rank(other) - rank(one));
  const begun = holding(index, terms, (term) => (term.length > 2 ? { wildcard: lunr.Query.wildcard.TRAILING } : {}));
  const found = [...whole, ...begun.filter(({ ref }) => !whole.some((result) => result.ref === ref))];
  if (found.length) return found;
  return holding(index, terms, (term) => ({ editDistance: term.length > 3 ? 1 : 0 }));
}

function marked(text, isMatch) {
  return text.split(WORD).map((part) =>
    isMatch(part) ? Object.assign(document.createElement("mark"), { textContent: part }) : part);
}

// Returns whole words around the first match: in the prose, or in the code if only that has one.
function snippetOf({ title, text, code }, isMatch) {
  const firstMatch = (source) => [...source.matchAll(WORD)].find(([word]) => isMatch(word));
  const inProse = firstMatch(text) || firstMatch(title);
  const source = inProse ? text : code;
  const at = firstMatch(title) ? 0 : firstMatch(source).index;
  const start = source.lastIndexOf(" ", at - SNIPPET_LEAD) + 1;
  const end = source.indexOf(" ", start + SNIPPET_LENGTH);
  const passage = end < 0 ? source.slice(start) : `${source.slice(start, end)} …`;
  const snippet = document.createElement(inProse ? "span" : "code");
  snippet.append(start ? "… " : "", ...marked(passage, isMatch));
  return snippet;
}

function listItem({ ref, matchData }) {
  const entry = SECTIONS[ref];
  const isMatch = (word) => termOf(word) in matchData.metadata;
  const link = Object.assign(document.createElement("a"), { href: `${entry.address}#${entry.anchor}` });
  link.append(entry.page === entry.title ? "" : `${entry.page} › `, ...marked(entry.title, isMatch));
  const paragraph = document.createElement("p");
  paragraph.append(snippetOf(entry, isMatch));
  const item = document.createElement("li");
  item.append(link, paragraph);
  return item;
}

Search.performSearch = (query) => {
  const found = find(query);
  const summary = Object.assign(document.createElement("p"), { role: "status" });
  summary.textContent = found.length === 1 ? "1 result." : `${found.length} results.`;
  if (!found.length) summary.textContent = "No results. Try fewer words, or other ones.";
  const list = Object.assign(document.createElement("ul"), { className: "search" });
  list.append(...found.map(listItem));
  document.querySelector("#search-results").replaceChildren(summary, list);
};
