import { folderOf, privateFolderOf } from '../../pipeline/lake-folders.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { compareKeys, type ListedObject, type ObjectStore } from '../store/object-store.ts';
import { PRIVATE_FOLDER, type StoredFormat } from './table-state.ts';

/**
 * One store for all of a table's files. In format 2 it keeps the keys that begin with
 * `PRIVATE_FOLDER` in the table's private folder. In format 1 they lie in the table's own.
 */
export class TableFolders implements ObjectStore {
  constructor(
    readonly lake: ObjectStore,
    readonly table: EntityKey,
    readonly format: StoredFormat,
  ) {}

  inFormat(format: StoredFormat): TableFolders {
    return new TableFolders(this.lake, this.table, format);
  }

  /** The key of the same object, counted from the lake's root. */
  lakeKey(key: string): string {
    return this.isOutside(key)
      ? `${privateFolderOf(this.table)}/${key.slice(PRIVATE_FOLDER.length)}`
      : `${folderOf(this.table)}/${key}`;
  }

  locate: ObjectStore['locate'] = (key) => this.lake.locate(this.lakeKey(key));
  get: ObjectStore['get'] = (key) => this.lake.get(this.lakeKey(key));
  getRange: ObjectStore['getRange'] = (key, start, end) =>
    this.lake.getRange(this.lakeKey(key), start, end);
  open: ObjectStore['open'] = (object) =>
    this.lake.open({ ...object, key: this.lakeKey(object.key) });
  create: ObjectStore['create'] = (key, body) => this.lake.create(this.lakeKey(key), body);
  put: ObjectStore['put'] = (key, body) => this.lake.put(this.lakeKey(key), body);
  upload: ObjectStore['upload'] = (key, path) => this.lake.upload(this.lakeKey(key), path);
  download: ObjectStore['download'] = (key, path) => this.lake.download(this.lakeKey(key), path);
  copy: ObjectStore['copy'] = (from, to) => this.lake.copy(this.lakeKey(from), this.lakeKey(to));
  delete: ObjectStore['delete'] = (keys) => this.lake.delete(keys.map((key) => this.lakeKey(key)));
  folders: ObjectStore['folders'] = (prefix) => this.lake.folders(this.lakeKey(prefix));

  async list(prefix: string, startAfter?: string): Promise<ListedObject[]> {
    if (!this.spansBothFolders(prefix)) return this.listOneFolder(prefix, startAfter);
    const [inside, outside] = await Promise.all([
      this.listOneFolder(prefix),
      this.listOneFolder(PRIVATE_FOLDER),
    ]);
    // What format 1 left in the table's folder is hidden by the private folder.
    return [...inside.filter(({ key }) => !this.isOutside(key)), ...outside]
      .filter(({ key }) => compareKeys(key, startAfter ?? '') > 0)
      .sort((a, b) => compareKeys(a.key, b.key));
  }

  async deleteFolder(prefix: string): Promise<void> {
    await this.lake.deleteFolder(this.lakeKey(prefix));
    if (this.spansBothFolders(prefix)) await this.deleteFolder(PRIVATE_FOLDER);
  }

  private async listOneFolder(prefix: string, startAfter?: string): Promise<ListedObject[]> {
    const lakePrefix = this.lakeKey(prefix);
    const objects = await this.lake.list(lakePrefix, startAfter && this.lakeKey(startAfter));
    return objects.map((object) => ({
      ...object,
      key: prefix + object.key.slice(lakePrefix.length),
    }));
  }

  private isOutside(key: string): boolean {
    return this.format === 2 && key.startsWith(PRIVATE_FOLDER);
  }

  private spansBothFolders(prefix: string): boolean {
    return this.format === 2 && prefix !== PRIVATE_FOLDER && PRIVATE_FOLDER.startsWith(prefix);
  }
}
