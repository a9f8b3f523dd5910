/* Builds a history in a new repository, then merges, diffs, blames and packs it.
 * It has no working tree and fixed dates, so neither its output nor its work follows the clock. */
#include <git2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FILES = 60, LINES = 30, ROUNDS = 8 };

#define CHECK(call) check((call), #call)

static git_repository *repo;
static git_signature *author;

static void check(int status, const char *call) {
    if (status < 0) {
        fprintf(stderr, "%s: %s\n", call, git_error_last()->message);
        exit(1);
    }
}

static const char *path_of(int file) {
    static char path[64];
    snprintf(path, sizeof path, "part%d/unit%d/file%d.txt", file % 4, file % 3, file);
    return path;
}

static void stage(git_index *index, const char *path, const char *text) {
    git_index_entry entry = {.mode = GIT_FILEMODE_BLOB, .path = path};
    CHECK(git_index_add_from_buffer(index, &entry, text, strlen(text)));
}

/* Rewrites the start of one line of a staged file. */
static void edit(git_index *index, int file, int line, int round) {
    git_blob *blob;
    CHECK(git_blob_lookup(&blob, repo, &git_index_get_bypath(index, path_of(file), 0)->id));
    char *text = strndup(git_blob_rawcontent(blob), git_blob_rawsize(blob)), *at = text;
    while (line--)
        at = strchr(at, '\n') + 1;
    memset(at, 'A' + round, 4);
    stage(index, path_of(file), text);
    free(text);
    git_blob_free(blob);
}

static git_tree *tree_of(const git_commit *commit) {
    git_tree *tree;
    CHECK(git_commit_tree(&tree, commit));
    return tree;
}

static git_commit *commit(git_index *index, const char *branch, git_commit *one, git_commit *two) {
    const git_commit *parents[] = {one, two};
    git_oid id;
    git_tree *tree;
    git_commit *made;
    git_reference *ref;
    author->when.time += 60;
    CHECK(git_index_write_tree_to(&id, index, repo));
    CHECK(git_tree_lookup(&tree, repo, &id));
    CHECK(git_commit_create(&id, repo, NULL, author, author, NULL, branch, tree, !!one + !!two,
                            parents));
    CHECK(git_reference_create(&ref, repo, branch, &id, 1, NULL));
    CHECK(git_commit_lookup(&made, repo, &id));
    printf("%s %s\n", branch, git_oid_tostr_s(&id));
    return made;
}

static git_commit *first_commit(git_index *index) {
    for (int file = 0; file < FILES; file++) {
        char text[LINES * 32], *at = text;
        for (int line = 0; line < LINES; line++)
            at += sprintf(at, "line %d of %d\n", line, file);
        stage(index, path_of(file), text);
    }
    stage(index, "notes0", "A file that\nis renamed\nin each round.\n");
    return commit(index, "refs/heads/main", NULL, NULL);
}

static void rename_notes(git_index *index, int round) {
    char from[16], to[16];
    sprintf(from, "notes%d", round);
    sprintf(to, "notes%d", round + 1);
    git_index_entry entry = *git_index_get_bypath(index, from, 0);
    entry.path = to;
    CHECK(git_index_add(index, &entry));
    CHECK(git_index_remove(index, from, 0));
}

/* The two branches edit different lines, of files that are partly the same. */
static git_commit *branch_off(git_index *index, git_commit *base, int round, int is_topic) {
    CHECK(git_index_read_tree(index, tree_of(base)));
    for (int file = round % 2; file < FILES; file += is_topic ? 6 : 9)
        edit(index, file, round + is_topic * LINES / 2, round);
    if (is_topic)
        rename_notes(index, round);
    CHECK(git_index_write(index));
    CHECK(git_index_read(index, 1));
    return commit(index, is_topic ? "refs/heads/topic" : "refs/heads/main", base, NULL);
}

static git_commit *merge(git_commit *ours, git_commit *theirs) {
    git_index *merged;
    CHECK(git_merge_commits(&merged, repo, ours, theirs, NULL));
    return commit(merged, "refs/heads/main", ours, theirs);
}

static void print_patch(const git_commit *commit) {
    git_commit *parent;
    git_diff *diff;
    git_buf patch = GIT_BUF_INIT;
    git_diff_find_options renames = GIT_DIFF_FIND_OPTIONS_INIT;
    renames.flags = GIT_DIFF_FIND_RENAMES;
    CHECK(git_commit_parent(&parent, commit, 0));
    CHECK(git_diff_tree_to_tree(&diff, repo, tree_of(parent), tree_of(commit), NULL));
    CHECK(git_diff_find_similar(diff, &renames));
    CHECK(git_diff_to_buf(&patch, diff, GIT_DIFF_FORMAT_PATCH));
    fputs(patch.ptr, stdout);
    git_buf_dispose(&patch);
    git_diff_free(diff);
}

static void print_log(void) {
    git_revwalk *walk;
    git_oid id;
    CHECK(git_revwalk_new(&walk, repo));
    CHECK(git_revwalk_sorting(walk, GIT_SORT_TOPOLOGICAL | GIT_SORT_TIME));
    CHECK(git_revwalk_push_head(walk));
    while (git_revwalk_next(&id, walk) == 0) {
        git_commit *each;
        CHECK(git_commit_lookup(&each, repo, &id));
        printf("%s %s\n", git_oid_tostr_s(&id), git_commit_summary(each));
        if (git_commit_parentcount(each))
            print_patch(each);
    }
}

static void print_blame(int file) {
    git_blame *blame;
    CHECK(git_blame_file(&blame, repo, path_of(file), NULL));
    for (size_t at = 0; at < git_blame_hunkcount(blame); at++) {
        const git_blame_hunk *hunk = git_blame_hunk_byindex(blame, at);
        printf("%zu %s\n", hunk->final_start_line_number, git_oid_tostr_s(&hunk->final_commit_id));
    }
    git_blame_free(blame);
}

static void print_pack(const git_commit *tip) {
    git_packbuilder *builder;
    git_buf pack = GIT_BUF_INIT;
    CHECK(git_packbuilder_new(&builder, repo));
    CHECK(git_packbuilder_insert_commit(builder, git_commit_id(tip)));
    CHECK(git_packbuilder_write_buf(&pack, builder));
    printf("%zu objects in %zu bytes\n", git_packbuilder_object_count(builder), pack.size);
}

/* Goes through the repository's discovery, its configuration and its references. */
static void reopen(int round) {
    git_repository *again;
    git_config *config;
    git_object *found;
    int32_t stored;
    CHECK(git_repository_open(&again, "repo"));
    CHECK(git_repository_config(&config, again));
    CHECK(git_config_set_int32(config, "driver.round", round));
    CHECK(git_config_get_int32(&stored, config, "driver.round"));
    CHECK(git_revparse_single(&found, again, "HEAD^2:part0"));
    printf("round %d %s\n", stored, git_oid_tostr_s(git_object_id(found)));
    git_object_free(found);
    git_config_free(config);
    git_repository_free(again);
}

int main(void) {
    git_index *index;
    CHECK(git_libgit2_init());
    for (int level = GIT_CONFIG_LEVEL_SYSTEM; level <= GIT_CONFIG_LEVEL_GLOBAL; level++)
        CHECK(git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, level, ""));
    CHECK(git_repository_init(&repo, "repo", 1));
    CHECK(git_repository_set_head(repo, "refs/heads/main"));
    CHECK(git_repository_index(&index, repo));
    CHECK(git_signature_new(&author, "Driver", "driver@example.com", 1700000000, 0));

    git_commit *tip = first_commit(index);
    for (int round = 0; round < ROUNDS; round++) {
        git_commit *topic = branch_off(index, tip, round, 1);
        tip = merge(branch_off(index, tip, round, 0), topic);
        reopen(round);
    }
    print_log();
    for (int file = 0; file < FILES; file += 6)
        print_blame(file);
    print_pack(tip);
    return 0;
}
