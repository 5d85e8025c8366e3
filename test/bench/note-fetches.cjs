// Preloaded into each process of a run, to note what is read from the lake. A download is a link,
// and a ranged read is a stream.
const fs = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');

const isInLake = (path) => /\/\.steplake\/lake\/.*(?<!unfinished)$/.test(path);
const note = (path, bytes) =>
  fs.appendFileSync(process.env.FETCH_LOG, `${JSON.stringify({ path, bytes })}\n`);

for (const name of ['link', 'readFile']) {
  const real = fs.promises[name];
  fs.promises[name] = async (path, ...rest) => {
    const result = await real(path, ...rest);
    if (isInLake(path)) note(path, fs.statSync(path).size);
    return result;
  };
}

const { createReadStream } = fs;
fs.createReadStream = (path, ...rest) => {
  const stream = createReadStream(path, ...rest);
  return isInLake(path) ? stream.once('close', () => note(path, stream.bytesRead)) : stream;
};
syncBuiltinESMExports();
