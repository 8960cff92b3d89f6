// Shows the questions that wait for an answer: approvals, plans, limits and what the model asks.

import { h } from "../dom.js";
import { button, diff, input, notes, stepTitle } from "../parts.js";
import { act, draft, editDraft, under } from "../store.js";
import { t } from "../text.js";

export function questions() {
  return under("question/").map(([, asked]) => question(asked));
}

function question(asked) {
  const words = draft("answer").id === asked.id ? draft("answer").words : "";
  const answer = (choice) => act("answer", { id: asked.id, choice, words });
  const [title, prompt, withWords] = {
    approval: [t("May deskhand do this?"), t("Or say what to do instead"), "no"],
    plan: [t("Shall deskhand follow this plan?"), t("Or say what to change"), "revise"],
    question: [t("The model has a question."), t("Your answer"), "answer"],
    limit: [t("Shall deskhand go on?")],
  }[asked.kind];
  // Words go with a refusal or a change. A yes would drop them, so it is off while there are any.
  const isOff = (choice) => (words.trim() ? ![withWords, "reject"].includes(choice) : ["revise", "answer"].includes(choice));
  // The second click of a double click would answer the next question, unseen.
  const choice = (each) =>
    button(each.label, (event) => event.detail > 1 || answer(each.answer), { class: each === asked.choices[0] && "primary", disabled: isOff(each.answer) });
  const onkeydown = (event) => event.key === "Enter" && !event.isComposing && words.trim() ? answer(withWords) : null;
  const lasting = asked.choices.filter((each) => each.lasts);
  return h("section.question", { key: asked.id, "aria-label": title },
    h("div.split", h("h2", { role: "alert" }, title), asked.tool && h("small", stepTitle(asked.tool))),
    asked.text && h("p.lines", asked.text),
    asked.preview && diff(asked.preview),
    notes(asked.reasons),
    h("div.row", asked.choices.filter((each) => !each.lasts).map(choice),
      prompt && input(words, (typed) => editDraft("answer", { id: asked.id, words: typed }), { placeholder: prompt, "aria-label": prompt, onkeydown })),
    !!lasting.length && h("details", h("summary", t("Allow more than this once")), h("div.row", lasting.map(choice))));
}
