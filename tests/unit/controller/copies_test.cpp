// What goes into a job's copy, and how its settings are written.
#include <gmock/gmock.h>

#include "backends/ssh/spec.h"
#include "backends/staging/config_text.h"
#include "backends/staging/packer.h"
#include "support/checks.h"
#include "support/temporary_folder.h"

namespace muster {
namespace {

TEST(Packer, CopiesHereWhatItLeavesOutElsewhere) {
  const TemporaryFolder folder;
  for (const char* name :
       {".git/HEAD", "p/a.py", "p/__pycache__/a.pyc", "p/data/x", "p/state/jobs/j/token", "sets/y"})
    folder.write(name, "");
  folder.write(".gitignore", "data/\n");
  fs::create_symlink(folder / "p/a.py", folder / "p/inner");
  JobSpec spec;
  spec.working_dir = folder / "p";
  spec.sections.edit<SshSpec>() = {.host = "h", .include = {folder / "p/../sets"}};
  const auto listing = [&](Destination destination) {
    Strings names;
    for (const auto& [file, source, is_venv] :
         pack(spec, destination, folder / "p/state/jobs/j").files)
      names.push_back(file.path + (file.key.empty()
                                       ? ""
                                       : ">" + replace_all(file.key, folder.path().string(), "")));
    return join(names, " ");
  };
  EXPECT_EQ(listing(Destination::ThisMachine), "p p/a.py p/data p/data/x p/inner>a.py sets>/sets");
  EXPECT_EQ(listing(Destination::AnotherMachine), "p p/a.py p/inner>a.py sets sets/y");
  folder.write(".gitignore", "*\n");
  EXPECT_THAT(listing(Destination::AnotherMachine), testing::HasSubstr("p/a.py"));
}

TEST(ConfigText, ChangesTheOneValueAndNothingElse) {
  struct Case {
    const char *before, *key, *value, *after;
  };
  for (const Case& it :
       std::vector<Case>{{"é: {é: 1, b: 0.10}  # c\nd: !inc yes\n", "é.b", "0.5",
                          "é: {é: 1, b: 0.5}  # c\nd: !inc yes\n"},
                         {"a: 'x, y' # c\n", "a", R"("b: \"c\"")", "a: \"b: \\\"c\\\"\" # c\n"},
                         {"a:\n- 1\n- 2\nb: 3\n", "a", "[4]", "a: [4]\nb: 3\n"},
                         {"a:\n- 1\n- 2\n", "a.1", "7", "a:\n- 1\n- 7\n"},
                         {"a: &r 1\nb: *r\n", "a", "2", "a: 2\nb: 1\n"},
                         {"a:\nb: 1\n", "a", "2", "a: 2\nb: 1\n"},
                         {"a.b: 1\n", "a.b", "2", "a.b: 2\n"},
                         {"a:\n  b: 1\n", "a.c.d", "2", "a:\n  b: 1\n  c: {\"d\": 2}\n"},
                         {R"({"a":1})", "b", "null", R"({"a":1, b: null})"},
                         {"a: &m {x: 1, y: !t off}\nb: *m\n", "b.x", "2",
                          "a: &m {x: 1, y: !t off}\nb: {x: 2, y: !t off}\n"},
                         {"a: 1\r\na: 2\r\n", "a", "1e-3", "a: 1\r\na: 1.0e-3\r\n"},
                         {"a: 1\n---\nb: 2\n", "b", "3", "a: 1\n---\nb: 3\n"},
                         {"c: {0: cat}\n", "c.1", "\"no\"", "c: {0: cat, 1: \"no\"}\n"},
                         {"# nothing\n", "a", "1", "# nothing\n{a: 1}\n"}}) {
    EXPECT_EQ(with_settings(it.before, "c.yaml", {{it.key, parse_json(it.value)}}), it.after);
  }
  EXPECT_THAT(error_of([] {
                with_settings("optim: {lr: 1}", "c.yaml", {{"optin.lr", 2}});
              }),
              testing::HasSubstr("did you mean `optim`?"));
}

}  // namespace
}  // namespace muster
