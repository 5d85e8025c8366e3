import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LmdbLedger } from '../lambdas/ledger/lmdb-ledger.ts';
import type { Folders } from './folders.ts';

export function openLedger({ state, stateRoot }: Folders): LmdbLedger {
  mkdirSync(state, { recursive: true });
  writeFileSync(join(stateRoot, '.gitignore'), '*\n');
  return new LmdbLedger(join(state, 'ledger'));
}
