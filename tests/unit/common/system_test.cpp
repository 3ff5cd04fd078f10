// Files, locks, processes and ports, against the real kernel.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>

#include "common/os/files.h"
#include "common/os/mailbox.h"
#include "common/os/network.h"
#include "common/os/process.h"
#include "common/os/signals.h"
#include "support/checks.h"
#include "support/temporary_folder.h"

namespace muster {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Duration kLongestWait = 60s;

Spawn program(Strings command) {
  return {.command = std::move(command), .environment = {{"PATH", "/usr/bin:/bin"}}};
}
Spawn shell(const std::string& script) { return program({"sh", "-c", script}); }
std::string output_of(const Spawn& request) { return capture(request, kLongestWait).output; }

TEST(Files, ReadsWhatWasWritten) {
  const TemporaryFolder folder;
  const fs::path file = folder.write("a/b/log", "one ");
  append_to_file(file, "two");
  EXPECT_EQ(read_file(file), "one two");
  EXPECT_EQ(read_file(file, 2), "on");
  EXPECT_EQ(read_file_at(file, 4, 2), "tw");
  EXPECT_EQ(read_file_at(file, 99, 2), "");
  EXPECT_EQ(read_file(folder / "absent"), std::nullopt);
  EXPECT_EQ(error_of([&] { read_file(folder / "a"); }),
            "cannot read " + (folder / "a").string() + ": Is a directory");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(fs::status(folder / "a").permissions(), fs::perms::owner_all);
}

TEST(Files, ReadersNeverSeeHalfAReplacement) {
  const TemporaryFolder folder;
  const std::string one(200'000, '1'), other(100'000, '2');
  const fs::path file = folder.write("status", one);
  std::atomic<bool> done = false;
  const std::jthread writer([&] {
    for (int i = 0; i < 100; ++i) replace_file(file, i % 2 == 0 ? other : one);
    done = true;
  });
  while (!done) {
    const auto content = read_file(file);
    ASSERT_TRUE(content == one || content == other);
  }
}

// NFS sends a file's content to its server when the file is closed.
TEST(Files, AReplacementIsClosedBeforeItShows) {
  const TemporaryFolder folder;
  const Fd watch(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  ASSERT_GE(inotify_add_watch(watch.get(), folder.path().c_str(), IN_CLOSE_WRITE | IN_MOVED_TO), 0);
  replace_file(folder / "status", "text");
  std::string events;
  ASSERT_EQ(read_some(watch.get(), events), ReadResult::Data);
  std::uint32_t first = 0;
  std::memcpy(&first, events.data() + offsetof(inotify_event, mask), sizeof first);
  EXPECT_EQ(first, std::uint32_t{IN_CLOSE_WRITE});
}

TEST(Files, FailedReplacementLeavesNoDraft) {
  const TemporaryFolder folder;
  folder.write("taken/file", "");
  EXPECT_EQ(error_of([&] { replace_file(folder / "taken", "text", Sync::Yes); }),
            "cannot write " + (folder / "taken").string() + ": Is a directory");
  EXPECT_THAT(list_directory(folder.path()), ElementsAre("taken"));
}

TEST(Files, NumberedEntriesSortAsNumbers) {
  const TemporaryFolder folder;
  for (const char* name : {"rank-10.log", "rank-2.log", "rank-x.log", "rank-3.txt", "4"}) {
    folder.write(name, "");
  }
  EXPECT_THAT(numbered_entries(folder.path(), "rank-", ".log"), ElementsAre(2, 10));
  EXPECT_THAT(numbered_entries(folder.path()), ElementsAre(4));
  EXPECT_THAT(numbered_entries(folder / "absent"), ElementsAre());
}

TEST(Locks, LastAsLongAsAnyHolder) {
  const TemporaryFolder folder;
  const fs::path path = folder / "lock";
  EXPECT_FALSE(is_locked(path));
  Fd lock = try_lock(path);
  ASSERT_TRUE(lock);
  EXPECT_FALSE(try_lock(path));

  Spawn holder = program({"sleep", "600"});
  holder.inherit = {lock.get()};
  const pid_t pid = spawn(holder);
  lock.close();
  EXPECT_TRUE(is_locked(path));
  kill(pid, SIGKILL);
  wait_for(pid);
  EXPECT_FALSE(is_locked(path));
  EXPECT_TRUE(try_lock(path));
}

TEST(Locks, EndWhenTheirDescriptorIsReplaced) {
  const TemporaryFolder folder;
  Fd held = try_lock(folder / "old"), next = try_lock(folder / "new");
  held = std::move(next);
  EXPECT_FALSE(is_locked(folder / "old"));
  EXPECT_TRUE(is_locked(folder / "new"));
}

TEST(Spawn, TellsExitCodesFromSignals) {
  const std::pair<const char*, const char*> cases[] = {{"exit 0", "exited with code 0"},
                                                       {"exit 9", "exited with code 9"},
                                                       {"kill -9 $$", "was killed by SIGKILL"}};
  for (const auto& [script, want] : cases) {
    EXPECT_EQ(wait_for(spawn(shell(script))).describe(), want);
    EXPECT_EQ(capture(shell(script), kLongestWait).status.describe(), want);
  }
}

TEST(Spawn, ArgumentsStayWhole) {
  EXPECT_EQ(output_of(program({"printf", "[%s]", "a b", "\"quoted\"", "it's", "", "$HOME", "é\n"})),
            "[a b][\"quoted\"][it's][][$HOME][é\n]");
}

TEST(Spawn, ShellQuotingSurvivesARealShell) {
  EXPECT_EQ(output_of(shell(shell_join({"printf", "[%s]", "a  b", "it's", "", "$(x)", "*", "~"}))),
            "[a  b][it's][][$(x)][*][~]");
}

TEST(Spawn, GivesOnlyTheEnvironmentAskedFor) {
  EXPECT_EQ(output_of({.command = {"env"}, .environment = {{"A", "x:y \"z\""}, {"B", ""}}}),
            "A=x:y \"z\"\nB=\n");
}

TEST(Spawn, RelativePathsStartInTheDirectory) {
  const TemporaryFolder folder;
  fs::permissions(folder.write("my dir/bin/where", "#!/bin/sh\npwd"), fs::perms::owner_all);
  for (const char* name : {"where", "bin/where"}) {
    EXPECT_EQ(output_of({{name}, {{"PATH", "bin"}}, folder / "my dir"}),
              fs::canonical(folder / "my dir").string() + "\n");
  }
}

TEST(Spawn, PassesOnlyTheDescriptorsAskedFor) {
  const Fd careless(open("/dev/null", O_RDONLY)),
      wanted(fcntl(careless.get(), F_DUPFD_CLOEXEC, 50));
  Spawn request = shell("ls /proc/$$/fd; :");
  request.inherit = {wanted.get()};
  EXPECT_EQ(output_of(request), formatted("0\n1\n2\n{}\n", wanted.get()));
}

TEST(Spawn, StreamsCanTradePlaces) {
  Spawn request = shell("echo out; echo err >&2");
  request.errors = STDOUT_FILENO;
  testing::internal::CaptureStdout();
  wait_for(spawn(request));
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "err\n");
}

TEST(Spawn, ResetsSignals) {
  std::string status;
  const auto previous = std::signal(SIGHUP, SIG_IGN);
  std::thread([&] {
    const Signals blocked({SIGTERM, SIGINT});
    status = output_of(program({"cat", "/proc/self/status"}));
  }).join();
  std::signal(SIGHUP, previous);
  EXPECT_THAT(status, HasSubstr("SigBlk:\t0000000000000000"));
  // glibc keeps signals 32 and 33 to itself, and leaves them ignored after a posix_spawn.
  EXPECT_THAT(status, testing::ContainsRegex("SigIgn:\t0000000[01][08]0000000"));
}

TEST(Spawn, ExplainsWhyAProgramCannotRun) {
  const TemporaryFolder folder;
  folder.write("plain.sh", "#!/bin/sh\n");
  fs::permissions(folder.write("bare.sh", "true\n"), fs::perms::owner_all);
  fs::permissions(folder.write("dos.sh", "#!/bin/sh\r\n"), fs::perms::owner_all);
  const std::pair<const char*, std::string> cases[] = {
      {"absent",
       "`absent` was not found in PATH\n"
       "  fix: install it, give its full path, or add its folder to PATH (/bin)"},
      {"plain.sh",
       "`plain.sh` was not found in PATH\n"
       "  fix: write ./plain.sh, or put its interpreter before it"},
      {"a/b", (folder / "a/b").string() +
                  " does not exist\n"
                  "  fix: correct the path; a relative one starts at the working directory"},
      {"./plain.sh",
       "cannot run ./plain.sh: Permission denied\n"
       "  fix: make it executable (chmod +x), or put its interpreter before it"},
      {"./bare.sh",
       "cannot run ./bare.sh: Exec format error\n"
       "  fix: give it a #! line, or put its interpreter before it"},
      {"./dos.sh",
       "cannot run ./dos.sh: No such file or directory\n"
       "  fix: its #! line names an interpreter that is missing, or ends in a Windows line break"}};
  for (const auto& c : cases) {
    EXPECT_EQ(error_of([&] { spawn({{c.first}, {{"PATH", "/bin"}}, folder.path()}); }), c.second);
  }
  EXPECT_THAT(error_of([&] {
                spawn({{"true"}, {}, folder / "absent"});
              }),
              HasSubstr("absent cannot be entered"));
  reap_children([](pid_t pid, ExitStatus) { ADD_FAILURE() << pid << " was left a zombie"; });
}

TEST(Spawn, SignalsAnOrphan) {
  Spawn request = program({"sleep", "600"});
  request.signal_when_orphaned = SIGTERM;
  pid_t pid = 0;
  std::thread([&] { pid = spawn(request); }).join();
  EXPECT_EQ(wait_for(pid), ExitStatus{.signal = SIGTERM});
}

TEST(Capture, DrainsBothStreams) {
  const Captured captured =
      capture(shell("head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero"), kLongestWait);
  EXPECT_EQ(captured.output.size(), 200'000U);
  EXPECT_EQ(captured.errors.size(), 300'000U);
}

TEST(Capture, KillsAtTheTimeout) {
  EXPECT_EQ(error_of([] {
              capture(program({"sleep", "600"}), 50ms);
            }),
            "sleep did not answer within 50ms");
  EXPECT_TRUE(eventually([] { return descendants().empty(); }));
  kill_descendants(kLongestWait);
}

TEST(Descendants, DaemonsAreFoundAndKilled) {
  adopt_orphans();
  // The daemon holds the pipes open, and capture must return all the same.
  const auto daemon = parse_integer(trim(output_of(shell("setsid sleep 600 & echo $!"))));
  ASSERT_TRUE(daemon);
  const pid_t parent = spawn(shell("trap '' TERM; sleep 601 & wait"));
  EXPECT_TRUE(eventually([] {
    Strings commands;
    for (const auto& process : descendants()) commands.push_back(process.command);
    return contains(commands, "sleep 600") && contains(commands, "sleep 601");
  }));

  const auto others = descendants({parent});
  EXPECT_THAT(others,
              ElementsAre(testing::FieldsAre(*daemon, testing::_, "sleep 600", getpid(), *daemon)));

  std::map<pid_t, ExitStatus> ended;
  const auto record = [&](pid_t pid, ExitStatus status) { ended[pid] = status; };
  EXPECT_TRUE(kill_descendants(kLongestWait, record).empty());
  EXPECT_EQ(ended[static_cast<pid_t>(*daemon)].signal, SIGKILL);
  EXPECT_EQ(ended[parent].signal, SIGKILL);
  EXPECT_FALSE(reap_children());
}

TEST(Poller, WakesForMailAndSignals) {
  std::thread([] {
    Signals signals({SIGUSR1});
    Mailbox<int> mailbox;
    std::vector<int> heard;
    Poller poller;
    poller.watch(mailbox.fd(), [&] { heard = mailbox.take(); });
    poller.watch(signals.fd(), [&] { heard = signals.take(); });
    mailbox.post(1);
    mailbox.post(2);
    poller.wait_until(now() + kLongestWait);
    EXPECT_THAT(heard, ElementsAre(1, 2));
    raise(SIGUSR1);
    poller.wait_until(now() + kLongestWait);
    EXPECT_THAT(heard, ElementsAre(SIGUSR1));
    poller.wait_until(now());
    EXPECT_THAT(heard, ElementsAre(SIGUSR1)) << "a handler ran with nothing to read";
  }).join();
}

bool can_listen(int port, int reuse_address) {
  const Fd fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &reuse_address, sizeof reuse_address);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  return bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
         listen(fd.get(), 1) == 0;
}

TEST(Ports, AReservedOneIsHeldYetUsable) {
  const ReservedPort port = reserve_port();
  EXPECT_FALSE(can_listen(port.number, 0));
  EXPECT_TRUE(can_listen(port.number, 1));
  EXPECT_TRUE(can_listen(port.number, 1)) << "after a restart";
}

TEST(Ports, NoneIsReservedTwice) {
  std::map<int, Fd> held;
  for (int i = 0; i < 500; ++i) {
    ReservedPort port = reserve_port();
    ASSERT_TRUE(held.emplace(port.number, std::move(port.socket)).second) << port.number;
  }
}

}  // namespace
}  // namespace muster
