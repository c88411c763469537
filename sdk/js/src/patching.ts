// biome-ignore lint/suspicious/noExplicitAny: it stands for any method of a framework's class.
export type Method = (this: any, ...args: any[]) => any;

const originals = new WeakMap<Method, Method>();

/** Replaces a method, unless that has been done. */
export function patch(owner: object, name: string, wrap: (original: Method) => Method): void {
  const current: Method = Reflect.get(owner, name);
  if (originals.has(current)) return;
  const replacement = wrap(current);
  originals.set(replacement, current);
  Reflect.set(owner, name, replacement);
}

/** Returns a method as it was before `patch`. */
export function original(method: Method): Method {
  return originals.get(method) ?? method;
}
