import type { ObjectStore } from './object-store.ts';

/** A store whose keys are relative to one folder of another. */
export function subfolder(store: ObjectStore, folder: string): ObjectStore {
  const full = (key: string): string => `${folder}/${key}`;
  return {
    locate: (key) => store.locate(full(key)),
    list: async (prefix, startAfter) => {
      const objects = await store.list(full(prefix), startAfter && full(startAfter));
      return objects.map((object) => ({ ...object, key: object.key.slice(folder.length + 1) }));
    },
    folders: (prefix) => store.folders(full(prefix)),
    copy: (from, to) => store.copy(full(from), full(to)),
    deleteFolder: (prefix) => store.deleteFolder(full(prefix)),
    get: (key) => store.get(full(key)),
    getRange: (key, start, end) => store.getRange(full(key), start, end),
    open: (object) => store.open({ ...object, key: full(object.key) }),
    create: (key, body) => store.create(full(key), body),
    put: (key, body) => store.put(full(key), body),
    upload: (key, path) => store.upload(full(key), path),
    download: (key, path) => store.download(full(key), path),
    delete: (keys) => store.delete(keys.map(full)),
  };
}
