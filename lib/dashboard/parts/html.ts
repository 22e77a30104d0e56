/** Markup that is safe to send as it is. */
export class Html {
  constructor(readonly markup: string) {}
}

export type Content = Html | string | number | false | null | undefined | readonly Content[];

/** Escapes whatever is not itself `Html`. Attribute values must be in quotes. */
export function html(strings: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(strings.reduce((markup, next, i) => markup + render(values[i - 1]) + next));
}

function render(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (content === false || content == null) return '';
  if (typeof content === 'object') return content.map(render).join('');
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
