/* KangarooTwelve, on the vectors of RFC 9861 section 5 and on a digest that slurmctld made. */
#include "proto/k12.h"
#include "tests/unit/support/wire.h"

#define ALL_ONES true

/* The last 32 bytes of each digest. Inputs count 00 to FA over and over, or are all FF. */
static const struct vector {
    size_t message, customization, digest;
    const char *tail;
    bool ones;
} vectors[] = {
    { 0, 0, 32, "1ac2d450fc3b4205d19da7bfca1b37513c0803577ac7167f06fe2ce1f0ef39e5" },
    { 0, 0, 64, "4269c056b8c82e48276038b6d292966cc07a3d4645272e31ff38508139eb0a71" },
    { 0, 0, 10032, "e8dc563642f7228c84684c898405d3a834799158c079b12880277a1d28e2ff6d" },
    { 1, 0, 32, "2bda92450e8b147f8a7cb629e784a058efca7cf7d8218e02d345dfaa65244a1f" },
    { 17, 0, 32, "6bf75fa2239198db4772e36478f8e19b0f371205f6a9a93a273f51df37122888" },
    { 289, 0, 32, "0c315ebcdedbf61426de7dcf8fb725d1e74675d7f5327a5067f367b108ecb67c" },
    { 4913, 0, 32, "cb552e2ec77d9910701d578b457ddf772c12e322e4ee7fe417f92c758f0d59d0" },
    { 83521, 0, 32, "8701045e22205345ff4dda05555cbb5c3af1a771c2b89baef37db43d9998b9fe" },
    { 1419857, 0, 32, "844d610933b1b9963cbdeb5ae3b6b05cc7cbd67ceedf883eb678a0a8e0371682" },
    { 24137569, 0, 32, "3c390782a8a4e89fa6367f72feaaf13255c8d95878481d3cd8ce85f58e880af8" },
    { 0, 1, 32, "fab658db63e94a246188bf7af69a133045f46ee984c56e3c3328caaf1aa1a583" },
    { 1, 41, 32, "d848c5068ced736f4462159b9867fd4c20b808acc3d5bc48e0b06ba0a3762ec4", ALL_ONES },
    { 3, 1681, 32, "c389e5009ae57120854c2e8c64670ac01358cf4c1baf89447a724234dc7ced74", ALL_ONES },
    { 7, 68921, 32, "75d2f86a2e644566726b4fbcfc5657b9dbcf070c7b0dca06450ab291d7443bcf", ALL_ONES },
    { 8191, 0, 32, "1b577636f723643e990cc7d6a659837436fd6a103626600eb8301cd1dbe553d6" },
    { 8192, 0, 32, "48f256f6772f9edfb6a8b661ec92dc93b95ebd05a08a17b39ae3490870c926c3" },
    { 8192, 8189, 32, "3ed12f70fb05ddb58689510ab3e4d23c6c6033849aa01e1d8c220a297fedcd0b" },
    { 8192, 8190, 32, "6a7c1b6a5cd0d8c9ca943a4a216cc64604559a2ea45f78570a15253d67ba00ae" },
};

static struct buf input(size_t size, bool ones)
{
    struct buf bytes = { xmalloc(size + 1), size, size };
    for (size_t i = 0; i < size; i++)
        bytes.data[i] = ones ? 0xff : i % 0xfb;
    return bytes;
}

static void matches_the_rfc(UNUSED void **state)
{
    for (const struct vector *v = vectors; v < vectors + COUNT_OF(vectors); v++) {
        AUTO_BUF struct buf message = input(v->message, v->ones);
        AUTO_BUF struct buf customization = input(v->customization, false);
        AUTO_FREE uint8_t *digest = xmalloc(v->digest);
        k12(buf_bytes(&message), buf_bytes(&customization), digest, v->digest);
        char tail[65];
        for (size_t i = 0; i < 32; i++)
            sprintf(tail + 2 * i, "%02x", digest[v->digest - 32 + i]);
        assert_string_equal(tail, v->tail);
    }
}

static void matches_slurm(UNUSED void **state)
{
    AUTO_ARENA struct frame *frame = fixture_frame("batch_launch");
    AUTO_BUF struct buf payload = fixture_file("batch_launch.payload");
    uint8_t type[] = { MSG_BATCH_LAUNCH >> 8, MSG_BATCH_LAUNCH & 0xff }, ours[33] = { 2 };
    k12(frame->body, (struct bytes){ type, sizeof type }, ours + 1, 32);
    assert_bytes_equal((struct bytes){ ours, sizeof ours }, buf_bytes(&payload));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_the_rfc),
        cmocka_unit_test(matches_slurm),
    };
    return cmocka_run_group_tests_name("proto_k12", tests, NULL, NULL);
}
