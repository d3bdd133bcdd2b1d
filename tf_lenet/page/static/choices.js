// The form with which a run is started.

import { byId, element, setText } from "./dom.js";
import { recalled, remember } from "./memory.js";
import { ask } from "./server.js";

const NUMBERS = ["kernel", "dropout", "rate", "examples", "steps", "seed"];
const form = byId("choices");
const fields = form.elements;
const filters = byId("filters").querySelector("div");

/** `onStart` is given the new run's number. */
export async function offerChoices(onStart) {
  const { dataset, activations, recipes } = await ask("offer");
  const recipe = () => recipes.find(({ choices }) => choices.recipe === fields.recipe.value);
  const describe = () =>
    setText(byId("description"), `${recipe().description}. Here on ${dataset}.`);
  fields.recipe.replaceChildren(...recipes.map(({ choices }) => new Option(choices.recipe)));
  fields.activation.replaceChildren(...activations.map((name) => new Option(name)));
  fill(recalled("choices") ?? recipes[0].choices);
  fields.examples.max = recipes[0].choices.examples;
  describe();

  form.onchange = ({ target }) => {
    if (target === fields.recipe) fill(recipe().choices);
    describe();
    remember("choices", chosen());
    setText(byId("refusal"), "");
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      onStart((await ask("runs", JSON.stringify(chosen()))).number);
      setText(byId("refusal"), "");
    } catch (error) {
      setText(byId("refusal"), error.message);
    }
  };
  byId("start").disabled = false;
}

function fill(choices) {
  for (const name of ["recipe", "activation", "pooling", ...NUMBERS]) {
    fields[name].value = choices[name] ?? "none";
    fields[name].disabled = choices[name] === null;
  }
  const field = (value, n) =>
    element("input", {
      type: "number",
      min: 1,
      required: true,
      value,
      ariaLabel: `Filters of convolution ${n + 1}`,
    });
  filters.replaceChildren(...choices.filters.map(field));
}

function chosen() {
  const word = (field) => (field.disabled ? null : field.value);
  return {
    recipe: fields.recipe.value,
    activation: word(fields.activation),
    pooling: word(fields.pooling),
    filters: [...filters.children].map((field) => Number(field.value)),
    ...Object.fromEntries(NUMBERS.map((name) => [name, Number(fields[name].value)])),
  };
}
