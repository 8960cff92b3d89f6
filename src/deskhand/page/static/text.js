// Every sentence that a person reads passes through `t`, whole, so that it can be translated.

import translations from "../catalog.js"; // The server writes it, from the sentences that it finds in the scripts.

const LOCALE = document.documentElement.lang;

/** Returns a sentence in the person's language, with each {name} in it filled in. */
export function t(sentence, values = {}) {
  return (translations.get(sentence) ?? sentence).replace(/\{(\w+)\}/g, (_, name) =>
    typeof values[name] === "number" ? values[name].toLocaleString(LOCALE) : values[name]);
}

/** Returns the sentence that fits a count, which it may name as {count}. */
export function plural(one, many, count, values = {}) {
  return t(count === 1 ? one : many, { count, ...values });
}

/** Returns an ISO time as the page's language writes it. In English, the user's own system decides. */
export function moment(time) {
  return new Date(time).toLocaleString(LOCALE === "en" ? undefined : LOCALE, { dateStyle: "medium", timeStyle: "short" });
}

/** Spells out the characters that could hide or reorder a text, as in a file named to look like another. */
export function printable(text) {
  return text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
