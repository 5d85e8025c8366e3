// Installs the dependencies when they are missing or older than the lock file.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  // Every native dependency ships its binary in a package, so no install script is needed.
  execSync('npm ci --include=dev --ignore-scripts --loglevel=error', { stdio: 'inherit' });
}
