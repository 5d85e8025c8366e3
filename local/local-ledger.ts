import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { explainingFullDisk, LmdbLedger } from '../lambdas/ledger/lmdb-ledger.ts';
import type { Folders } from './folders.ts';

export function openLedger({ state, stateRoot }: Folders): LmdbLedger {
  const [folder, gitignore] = [join(state, 'ledger'), join(stateRoot, '.gitignore')];
  explainingFullDisk(folder, () => {
    mkdirSync(state, { recursive: true });
    // It is written only once, so that commands which only read still work on a full disk.
    if (!statSync(gitignore, { throwIfNoEntry: false })?.size) writeFileSync(gitignore, '*\n');
  });
  return new LmdbLedger(folder);
}
