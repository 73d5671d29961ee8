/* KT128 and the TurboSHAKE128 sponge under it, from RFC 9861 sections 2 and 3. */
#include "proto/k12.h"

#include <endian.h>
#include <string.h>

#define LANES 25
#define RATE 168
#define CHUNK 8192
#define CHAINING_VALUE 32

/* The byte that ends a sponge's input says what the sponge was for. */
enum domain {
    DOMAIN_SINGLE_NODE = 0x07,
    DOMAIN_LEAF = 0x0b,
    DOMAIN_FINAL_NODE = 0x06,
};

struct sponge {
    uint64_t lanes[LANES]; /* lane (x, y) is at x + 5y */
    size_t at;             /* in bytes, within the rate */
};

static const uint64_t round_constants[] = {
    0x000000008000808b, 0x800000000000008b, 0x8000000000008089, 0x8000000000008003,
    0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008,
};

static const uint8_t rotations[LANES] = {
    0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14,
};

static uint64_t rotate(uint64_t lane, unsigned bits)
{
    return lane << bits | lane >> (-bits & 63);
}

/* Unrolled, the indexes and rotations become constants, which is several times faster. */
#define UNROLLED _Pragma("GCC unroll 25")

static void permute(uint64_t lanes[LANES])
{
    for (size_t round = 0; round < COUNT_OF(round_constants); round++) {
        uint64_t parity[5], moved[LANES];
        UNROLLED
        for (int x = 0; x < 5; x++)
            parity[x] = lanes[x] ^ lanes[x + 5] ^ lanes[x + 10] ^ lanes[x + 15] ^ lanes[x + 20];
        UNROLLED
        for (int i = 0; i < LANES; i++) { /* theta, rho and pi */
            int x = i % 5, y = i / 5;
            uint64_t lane = lanes[i] ^ parity[(x + 4) % 5] ^ rotate(parity[(x + 1) % 5], 1);
            moved[y + 5 * ((2 * x + 3 * y) % 5)] = rotate(lane, rotations[i]);
        }
        UNROLLED
        for (int i = 0; i < LANES; i++) { /* chi */
            int row = i - i % 5;
            lanes[i] = moved[i] ^ (~moved[row + (i + 1) % 5] & moved[row + (i + 2) % 5]);
        }
        lanes[0] ^= round_constants[round];
    }
}

static void mix_byte(struct sponge *sponge, size_t at, uint8_t byte)
{
    sponge->lanes[at / 8] ^= (uint64_t)byte << (8 * (at % 8));
}

static void absorb(struct sponge *sponge, const uint8_t *data, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        uint64_t lane;
        step = sponge->at % sizeof lane == 0 && size - done >= sizeof lane ? sizeof lane : 1;
        if (step == 1) {
            mix_byte(sponge, sponge->at, data[done]);
        } else {
            memcpy(&lane, data + done, sizeof lane);
            sponge->lanes[sponge->at / sizeof lane] ^= le64toh(lane);
        }
        sponge->at += step;
        if (sponge->at == RATE) {
            permute(sponge->lanes);
            sponge->at = 0;
        }
    }
}

static void squeeze(struct sponge *sponge, enum domain domain, uint8_t *out, size_t size)
{
    mix_byte(sponge, sponge->at, domain);
    mix_byte(sponge, RATE - 1, 0x80);
    for (size_t i = 0; i < size; i++) {
        if (i % RATE == 0)
            permute(sponge->lanes);
        out[i] = sponge->lanes[i % RATE / 8] >> (8 * (i % 8));
    }
}

/* The first chunk goes into the trunk. Each later one is a leaf, and the trunk takes its hash. */
struct tree {
    struct sponge trunk, leaf;
    uint64_t size;
};

static void end_chunk(struct tree *tree)
{
    if (tree->size <= CHUNK) {
        static const uint8_t leaves_follow[8] = { 0x03 };
        absorb(&tree->trunk, leaves_follow, sizeof leaves_follow);
        return;
    }
    uint8_t hash[CHAINING_VALUE];
    squeeze(&tree->leaf, DOMAIN_LEAF, hash, sizeof hash);
    absorb(&tree->trunk, hash, sizeof hash);
    tree->leaf = (struct sponge){ 0 };
}

static void feed(struct tree *tree, struct bytes bytes)
{
    for (size_t done = 0, step; done < bytes.size; done += step) {
        if (tree->size > 0 && tree->size % CHUNK == 0)
            end_chunk(tree);
        step = MIN(bytes.size - done, CHUNK - tree->size % CHUNK);
        absorb(tree->size < CHUNK ? &tree->trunk : &tree->leaf, bytes.data + done, step);
        tree->size += step;
    }
}

/* The number in big-endian without leading zeroes, and then how many bytes that took. */
static struct bytes length_encode(uint64_t number, uint8_t room[9])
{
    size_t digits = 0;
    for (; number > 0; number >>= 8)
        room[7 - digits++] = number;
    room[8] = digits;
    return (struct bytes){ room + 8 - digits, digits + 1 };
}

void k12(struct bytes message, struct bytes customization, uint8_t *digest, size_t digest_size)
{
    struct tree tree = { 0 };
    uint8_t room[9];
    feed(&tree, message);
    feed(&tree, customization);
    feed(&tree, length_encode(customization.size, room));
    if (tree.size <= CHUNK) {
        squeeze(&tree.trunk, DOMAIN_SINGLE_NODE, digest, digest_size);
        return;
    }

    static const uint8_t end[] = { 0xff, 0xff };
    struct bytes leaves = length_encode((tree.size - 1) / CHUNK, room);
    end_chunk(&tree);
    absorb(&tree.trunk, leaves.data, leaves.size);
    absorb(&tree.trunk, end, sizeof end);
    squeeze(&tree.trunk, DOMAIN_FINAL_NODE, digest, digest_size);
}
