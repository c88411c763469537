import { type CreateChatCompletionOptions, LLMClient } from "@browserbasehq/stagehand";

const STEPS = [
  { form: /click "(?<name>[^"]+)"/, method: "click", roles: ["button", "link", "checkbox"] },
  { form: /type "(?<text>[^"]+)" into "(?<name>[^"]+)"/, method: "fill", roles: ["textbox"] },
  {
    form: /select "(?<text>[^"]+)" in "(?<name>[^"]+)"/,
    method: "selectOptionFromDropdown",
    roles: ["select"],
  },
];

/**
 * Stands in for a language model in `act`. It finds the element that an instruction names in quotes, in the
 * same outline of the page that a model would be sent.
 */
export class ScriptedModel extends LLMClient {
  constructor() {
    super("scripted");
  }

  async createChatCompletion<T>({ options }: CreateChatCompletionOptions): Promise<T> {
    const prompt = String(options.messages.at(-1)?.content);
    return { data: { action: choose(prompt), twoStep: false } } as T;
  }
}

function choose(prompt: string): object | null {
  const elements = [...prompt.matchAll(/\[(\d+-\d+)\] (\w+): (.*)/g)];
  for (const { form, method, roles } of STEPS) {
    const wanted = form.exec(prompt)?.groups;
    const element = elements.find(([, , role, name]) => roles.includes(role) && name.trim() === wanted?.name);
    if (wanted && element) {
      return {
        elementId: element[1],
        description: wanted.name,
        method,
        arguments: wanted.text ? [wanted.text] : [],
      };
    }
  }
  return null;
}
