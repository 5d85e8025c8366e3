import type { ObjectStore } from '../store/object-store.ts';

export interface Lakes {
  readonly lake: ObjectStore;
  /** Holds the throwaway tables of validate mode, which let dependants see would-be rows. */
  readonly scratch: ObjectStore;
}
