#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef SKIP_STATUS
#define SKIP_STATUS 0
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
// Passes a list as two arguments: its items, and how many there are.
#define LIST(type, ...) (const type[]){__VA_ARGS__}, COUNT(((const type[]){__VA_ARGS__}))
#define NONE NULL, 0

void fail(const char *what, long code) {
    printf("ERROR: %s (%ld)\n", what, code);
    exit(2);
}

void need_that(bool holds, const char *what) {
    if (!holds) {
        printf("SKIP: the test needs %s\n", what);
        exit(SKIP_STATUS);
    }
}

// What the device offers, by name.
const char *offered[4096];
size_t offered_count;

void offer(const char *name, bool is_offered) {
    if (is_offered && offered_count < COUNT(offered))
        offered[offered_count++] = name;
}

// Whether it offers any of these names, which have `|` between them.
bool has(const char *names) {
    while (*names) {
        size_t length = strcspn(names, "|");
        for (size_t i = 0; i < offered_count; i++)
            if (strlen(offered[i]) == length && !strncmp(offered[i], names, length))
                return true;
        names += length + (names[length] == '|');
    }
    return false;
}

void need(const char *names) { need_that(has(names), names); }

// The low four bits are the size in bytes.
enum { SIGNED = 16, FLOATING = 32 };
typedef enum {
    U8 = 1, U16 = 2, U32 = 4, U64 = 8,
    I8 = SIGNED | 1, I16 = SIGNED | 2, I32 = SIGNED | 4, I64 = SIGNED | 8,
    F16 = FLOATING | 2, F32 = FLOATING | 4, F64 = FLOATING | 8,
} Type;

// What `count` values from byte `offset` on may be. Bytes that no claim covers may be anything.
typedef struct {
    uint32_t offset, count;
    Type type;
    enum { BITS, FLOATS, FLOATS_OR_NAN, INTEGERS } rule;
    uint64_t bits;
    double low, high;
    int64_t least, most;
} Claim;

#define EXACT(offset, count, type, bits) {offset, count, type, BITS, bits, 0, 0, 0, 0}
#define RANGE(offset, count, type, low, high) {offset, count, type, FLOATS, 0, low, high, 0, 0}
#define RANGE_OR_NAN(offset, count, type, low, high) {offset, count, type, FLOATS_OR_NAN, 0, low, high, 0, 0}
#define BETWEEN(offset, count, type, least, most) {offset, count, type, INTEGERS, 0, 0, 0, least, most}

double float_value(Type type, uint64_t bits) {
    if (type == F16) {
        int exponent = bits >> 10 & 31, fraction = bits & 1023;
        double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                    : exponent == 0  ? fraction * 0x1p-24
                                     : (fraction + 1024) * 0x1p-25 * (1 << exponent);
        return bits >> 15 ? -size : size;
    }
    union { uint32_t bits; float value; } single = {(uint32_t)bits};
    union { uint64_t bits; double value; } wide = {bits};
    return type == F32 ? single.value : wide.value;
}

int64_t integer_value(Type type, uint64_t bits) {
    uint64_t sign = type & SIGNED ? (uint64_t)1 << (8 * (type & 15) - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

bool admits(const Claim *claim, uint64_t bits) {
    if (claim->rule == BITS)
        return bits == claim->bits;
    if (claim->rule == INTEGERS) {
        int64_t value = integer_value(claim->type, bits);
        return (claim->type != U64 || value >= 0) && claim->least <= value && value <= claim->most;
    }
    double value = float_value(claim->type, bits);
    return isnan(value) ? claim->rule == FLOATS_OR_NAN : claim->low <= value && value <= claim->high;
}

void print_value(Type type, uint64_t bits) {
    if (type & FLOATING)
        printf("%.*g", type == F64 ? 17 : 9, float_value(type, bits));
    else if (type & SIGNED)
        printf("%" PRId64, integer_value(type, bits));
    else
        printf("%" PRIu64, bits);
    printf(" (0x%" PRIx64 ")", bits);
}

enum { MOST_SHOWN = 20 };
size_t checked, wrong;

// Each value must be one that its claim allows, or with `wanted` false, one that it does not.
void expect(const char *name, const uint8_t *bytes, bool wanted, const Claim *claims, size_t count) {
    for (const Claim *claim = claims; claim < claims + count; claim++) {
        for (size_t i = 0, size = claim->type & 15; i < claim->count; i++, checked++) {
            uint64_t bits = 0;
            memcpy(&bits, bytes + claim->offset + i * size, size);
            if (admits(claim, bits) == wanted || wrong++ >= MOST_SHOWN)
                continue;
            printf("%s, byte %zu: got ", name, claim->offset + i * size);
            print_value(claim->type, bits);
            printf(", expected %s", wanted ? "" : "anything but ");
            if (claim->rule == BITS)
                print_value(claim->type, claim->bits);
            else if (claim->rule == INTEGERS)
                printf("%" PRId64 " to %" PRId64, claim->least, claim->most);
            else if (claim->low > claim->high)
                printf("NaN");
            else
                printf("%.17g to %.17g%s", claim->low, claim->high, claim->rule == FLOATS ? "" : " or NaN");
            printf("\n");
        }
    }
}

void expect_same(const char *name, const uint8_t *bytes, const uint8_t *others, size_t size) {
    for (uint32_t offset = 0; offset < size; offset++)
        expect(name, bytes, true, &(Claim)EXACT(offset, 1, U8, others[offset]), 1);
}

int verdict(void) {
    if (wrong)
        printf("WRONG: %zu of %zu values\n", wrong, checked);
    else
        printf("PASS: %zu values\n", checked);
    return wrong != 0;
}

typedef struct {
    uint32_t id, size;
    uint64_t bits;
} Constant;
