// heap.js HOW MIB ROUNDS
const [how, mebibytes, rounds] = [process.argv[2], Number(process.argv[3]), Number(process.argv[4])];
let kept;

const ways = {
    // Objects that live long enough to be promoted, and then die.
    objects() {
        kept = null;
        for (let i = 0; i < mebibytes * 16384; i++)
            kept = {next: kept, a: i, b: i, c: i, d: i};
    },
    // Each is above V8's limit for ordinary objects, and gets a mapping of its own.
    arrays() {
        for (let i = 0; i < mebibytes; i++)
            kept = new Array(131072).fill(i);
    },
    "one-array"() {
        kept ??= new Array(131072);
        for (let i = 0; i < mebibytes; i++)
            kept.fill(i);
    },
    buffers() {
        for (let i = 0; i < mebibytes; i++)
            kept = Buffer.alloc(1 << 20, 1);
    },
};

for (let round = 0; round < rounds; round++)
    ways[how]();
