// Reads and writes the storage of the document's origin, for saved sessions.
//
// The items are stored, so their form must stay readable: a key is the JSON of [kind, name], and a value is
// JSON too, which keeps half a surrogate pair whole. IndexedDB holds more than JSON can, so each object
// in a record is written as [type, ...content].

/** @typedef {{name: string, keyPath: string | string[], unique: boolean, multiEntry: boolean}} StoredIndex */
/**
 * @typedef {{name: string, keyPath: string | string[] | null, autoIncrement: boolean, indexes: StoredIndex[],
 *   records: any[][]}} StoredStore
 */

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** @param {any} value @param {unknown[]} within @returns {Promise<any>} */
async function packValue(value, within = []) {
  if (value === undefined) return ["undefined"];
  if (typeof value === "bigint") return ["bigint", String(value)];
  if (typeof value === "number" && !Number.isFinite(value)) return ["number", String(value)];
  if (value === null || typeof value !== "object") return value;
  if (within.includes(value)) throw new Error("the value holds itself");
  const type = Object.prototype.toString.call(value).slice("[object ".length, -1);
  const all = (/** @type {Iterable<any>} */ parts) =>
    Promise.all([...parts].map((part) => packValue(part, [...within, value])));
  if (ArrayBuffer.isView(value)) {
    return ["view", type, new Uint8Array(value.buffer, value.byteOffset, value.byteLength).toBase64()];
  }
  switch (type) {
    case "Array":
    case "Set":
    case "Map":
      return [type, await all(value)];
    case "Object":
      return [type, await all(Object.entries(value))];
    case "Date":
      return [type, String(value.getTime())];
    case "RegExp":
      return [type, value.source, value.flags];
    case "ArrayBuffer":
      return [type, new Uint8Array(value).toBase64()];
    case "Blob":
    case "File":
      return [type, (await value.bytes()).toBase64(), value.type, value.name ?? "", value.lastModified ?? 0];
    case "CryptoKey":
      return [
        type,
        await crypto.subtle.exportKey("jwk", value),
        await packValue(value.algorithm),
        value.usages,
      ];
    default:
      throw new Error(`a ${type} cannot be saved`);
  }
}

/** @param {any} packed @returns {Promise<any>} */
async function unpackValue(packed) {
  if (!Array.isArray(packed)) return packed;
  const [type, a, b, c, d] = packed;
  const all = () => Promise.all(a.map(unpackValue));
  /** @type {Record<string, () => any>} */
  const makers = {
    undefined: () => undefined,
    bigint: () => BigInt(a),
    number: () => Number(a),
    view: () => new (Reflect.get(globalThis, a))(Uint8Array.fromBase64(b).buffer),
    Array: all,
    Set: async () => new Set(await all()),
    Map: async () => new Map(await all()),
    Object: async () => Object.fromEntries(await all()),
    Date: () => new Date(Number(a)),
    RegExp: () => new RegExp(a, b),
    ArrayBuffer: () => Uint8Array.fromBase64(a).buffer,
    Blob: () => new Blob([Uint8Array.fromBase64(a)], { type: b }),
    File: () => new File([Uint8Array.fromBase64(a)], c, { type: b, lastModified: d }),
    CryptoKey: async () => crypto.subtle.importKey("jwk", a, await unpackValue(b), true, c),
  };
  return makers[type]();
}

/** @param {IDBDatabase} database @param {string} name @param {() => void} skip @returns {Promise<StoredStore>} */
async function readStore(database, name, skip) {
  const store = database.transaction(name).objectStore(name);
  const indexes = [...store.indexNames].map((index) => {
    const { keyPath, unique, multiEntry } = store.index(index);
    return { name: index, keyPath, unique, multiEntry };
  });
  const [keys, values] = await Promise.all([resultOf(store.getAllKeys()), resultOf(store.getAll())]);
  const records = await Promise.all(keys.map((key, i) => packValue([key, values[i]]).catch(skip)));
  return {
    name,
    keyPath: store.keyPath,
    autoIncrement: store.autoIncrement,
    indexes,
    records: records.filter(Boolean),
  };
}

async function readStorage() {
  /** @type {Record<string, string>} */
  const items = {};
  let skipped = 0;
  const skip = () => void skipped++;
  for (let i = 0; i < localStorage.length; i++) {
    const name = localStorage.key(i) ?? "";
    items[JSON.stringify(["localStorage", name])] = JSON.stringify(localStorage.getItem(name));
  }
  for (const { name = "" } of await indexedDB.databases()) {
    const database = await resultOf(indexedDB.open(name));
    const stores = await Promise.all(
      [...database.objectStoreNames].map((store) => readStore(database, store, skip)),
    );
    items[JSON.stringify(["indexedDB", name])] = JSON.stringify({ version: database.version, stores });
    database.close();
  }
  return { items, skipped };
}

/** @param {string} name @param {{version: number, stores: StoredStore[]}} stored */
async function writeDatabase(name, { version, stores }) {
  // A transaction ends at the first wait for anything else.
  const records = await Promise.all(stores.map((store) => Promise.all(store.records.map(unpackValue))));
  const opening = indexedDB.open(name, version);
  opening.onupgradeneeded = (event) => {
    // An iframe shares its storage with the top pages of its own site, so this may be the second time.
    if (event.oldVersion > 0) return;
    stores.forEach(({ name, keyPath, autoIncrement, indexes }, i) => {
      const store = opening.result.createObjectStore(name, { keyPath, autoIncrement });
      for (const index of indexes) store.createIndex(index.name, index.keyPath, index);
      for (const [key, value] of records[i]) store.put(value, keyPath === null ? key : undefined);
    });
  };
  (await resultOf(opening)).close();
}

/** @param {Record<string, string>} items */
async function writeStorage(items) {
  for (const [key, value] of Object.entries(items)) {
    const [kind, name] = JSON.parse(key);
    if (kind === "localStorage") localStorage.setItem(name, JSON.parse(value));
    else await writeDatabase(name, JSON.parse(value));
  }
}
