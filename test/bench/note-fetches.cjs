// Preloaded into each process of a run, to note what is read from the lake. A download is a link.
const fs = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');

for (const name of ['link', 'readFile']) {
  const real = fs.promises[name];
  fs.promises[name] = async (path, ...rest) => {
    const result = await real(path, ...rest);
    if (/\/\.steplake\/lake\/.*(?<!unfinished)$/.test(path))
      fs.appendFileSync(
        process.env.FETCH_LOG,
        `${JSON.stringify({ path, bytes: fs.statSync(path).size })}\n`,
      );
    return result;
  };
}
syncBuiltinESMExports();
