/* Hashes, encrypts, signs, encodes and fails, with fixed inputs. */
#include <openssl/bn.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check((call) > 0, #call)

static const unsigned char key[32] = {1, 2, 3}, text[64] = "The same input for every linker.";

static void check(int is_ok, const char *call) {
    if (!is_ok) {
        fprintf(stderr, "%s failed\n", call);
        ERR_print_errors_fp(stderr);
        exit(1);
    }
}

static void print(const char *name, const unsigned char *bytes, size_t size) {
    printf("%s %s\n", name, OPENSSL_buf2hexstr(bytes, size));
}

static void digest(const char *name) {
    unsigned char out[EVP_MAX_MD_SIZE];
    size_t size;
    CHECK(EVP_Q_digest(NULL, name, NULL, text, sizeof text, out, &size));
    print(name, out, size);
}

static void encrypt_with(const char *name) {
    unsigned char out[2 * sizeof text];
    int size;
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    CHECK(EVP_EncryptInit(context, EVP_CIPHER_fetch(NULL, name, NULL), key, key));
    CHECK(EVP_EncryptUpdate(context, out, &size, text, sizeof text));
    print(name, out, size);
}

static void sign(void) {
    unsigned char out[64];
    size_t size = sizeof out;
    EVP_PKEY *pair = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, key, sizeof key);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    CHECK(EVP_DigestSignInit(context, NULL, NULL, NULL, pair));
    CHECK(EVP_DigestSign(context, out, &size, text, sizeof text));
    print("Ed25519", out, size);
    CHECK(PEM_write_PUBKEY(stdout, pair));
}

static void power(void) {
    BIGNUM *base = BN_bin2bn(text, sizeof text, NULL), *result = BN_new();
    CHECK(BN_mod_exp(result, base, base, BN_get_rfc3526_prime_2048(NULL), BN_CTX_new()));
    puts(BN_bn2dec(result));
}

/* An error carries its `__LINE__`, which edits move. */
static void fail(void) {
    const unsigned char *at = text;
    const char *file;
    int line;
    d2i_X509(NULL, &at, sizeof text);
    EVP_MD_fetch(NULL, "no such digest", NULL);
    for (unsigned long code; (code = ERR_get_error_all(&file, &line, NULL, NULL, NULL));)
        printf("%lx %s:%d\n", code, file, line);
}

int main(void) {
    CHECK(OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL));
    digest("SHA256");
    digest("SHA3-512");
    encrypt_with("AES-256-GCM");
    encrypt_with("ChaCha20");
    sign();
    power();
    fail();
    puts(SSL_get_cipher_list(SSL_new(SSL_CTX_new(TLS_method())), 0));
    return 0;
}
