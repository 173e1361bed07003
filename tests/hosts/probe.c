/* System calls that a shell cannot make. Each mode exits 0 if its call succeeded. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

static void must(int result, const char *what) {
    if (result < 0) {
        perror(what);
        exit(1);
    }
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE(call, error) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error)

/* Refuses what Docker's default profile refuses of the calls that a sandbox might use. */
static void deny_namespaces(int and_landlock) {
    struct sock_filter code[] = {
        LOAD(nr),
        REFUSE(SYS_unshare, EPERM),
        REFUSE(SYS_setns, EPERM),
        REFUSE(SYS_mount, EPERM),
        REFUSE(SYS_fsopen, EPERM),
        REFUSE(SYS_pidfd_getfd, EPERM),
        REFUSE(SYS_clone3, ENOSYS),
        REFUSE(and_landlock ? SYS_landlock_create_ruleset : SYS_clone3, ENOSYS),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
    must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "seccomp");
}

/* As WSL 2 does for its mirrored networking. The listener stays open in what is run next. */
static void hold_the_listener(void) {
    struct sock_filter all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {1, &all};
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
    int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
    must(listener < 0 ? listener : fcntl(listener, F_SETFD, 0), "seccomp");
}

static void put(const char *path, const char *format, int number) {
    int fd = open(path, O_WRONLY);
    must(fd < 0 ? fd : dprintf(fd, format, number), path);
    close(fd);
}

/* Root of new user and mount namespaces. */
static void own_namespaces(void) {
    int user = geteuid(), group = getegid();
    must(unshare(CLONE_NEWUSER | CLONE_NEWNS), "unshare");
    put("/proc/self/setgroups", "deny", 0);
    put("/proc/self/uid_map", "0 %d 1", user);
    put("/proc/self/gid_map", "0 %d 1", group);
}

static struct sockaddr_un named(const char *name) {
    struct sockaddr_un address = {AF_UNIX, {0}};
    strncpy(address.sun_path, name, sizeof address.sun_path - 1);
    return address;
}

static int send_by(int fd, void *address, socklen_t size) {
    return fd < 0 || connect(fd, address, size) < 0 ? -1 : write(fd, "x", 1);
}

static int attempt(const char *mode, const char *word) {
#define IS(name) !strcmp(mode, name)
    int number = atoi(word), pair[2];
    struct sockaddr_un path = named(word);
    struct sockaddr_in port = {AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}, {0}};
    struct rlimit few = {7, 7};
    if (IS("tcp")) return send_by(socket(AF_INET, SOCK_STREAM, 0), &port, sizeof port);
    if (IS("udp")) return send_by(socket(AF_INET, SOCK_DGRAM, 0), &port, sizeof port);
    if (IS("unix")) return send_by(socket(AF_UNIX, SOCK_STREAM, 0), &path, sizeof path);
    if (IS("pair"))
        return socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) ?: sendto(pair[0], "x", 1, 0, (void *)&path, sizeof path);
    if (IS("stream-pair")) return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair);
    if (IS("shm-make")) return shmget(number, 4096, IPC_CREAT | IPC_EXCL | 0600);
    if (IS("shm-remove")) return shmctl(shmget(number, 0, 0), IPC_RMID, NULL);
    if (IS("fchmod")) return fchmod(open(word, O_RDONLY), 0600);
    if (IS("futimens")) return futimens(open(word, O_RDONLY), NULL);
    if (IS("lchmod")) return fchmodat(AT_FDCWD, word, 0600, AT_SYMLINK_NOFOLLOW);
    if (IS("truncate")) return truncate(word, 0);
    if (IS("open-truncate")) return open(word, O_RDONLY | O_TRUNC);
    if (IS("xattr")) return setxattr(word, "user.probe", "x", 1, 0);
    if (IS("chattr")) {
        int fd = open(word, O_RDONLY), flags = 0;
        ioctl(fd, _IOR('f', 1, long), &flags);
        flags |= 0x40; /* no dump */
        return ioctl(fd, _IOW('f', 2, long), &flags);
    }
    if (IS("tgkill")) return syscall(SYS_tgkill, number, number, SIGKILL);
    if (IS("sigqueue")) return sigqueue(number, SIGKILL, (union sigval){0});
    if (IS("pidfd")) return syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, number, 0), SIGKILL, 0, 0);
    if (IS("sigio"))
        return pipe(pair) ?: fcntl(pair[0], F_SETOWN, number) ?: fcntl(pair[0], F_SETFL, O_ASYNC) ?: write(pair[1], "x", 1);
    if (IS("prlimit")) return prlimit(number, RLIMIT_NOFILE, &few, NULL);
    if (IS("renice")) return setpriority(PRIO_PROCESS, number, 19);
    exit(2);
}

int main(int argc, char **argv) {
    const char *mode = argc > 2 ? argv[1] : "";
    if (IS("no-namespaces") || IS("no-sandbox")) {
        deny_namespaces(IS("no-sandbox"));
    } else if (IS("other-listener")) {
        hold_the_listener();
    } else if (IS("switched-off")) {
        own_namespaces();
        put("/proc/sys/user/max_user_namespaces", "0", 0);
    } else if (IS("on-overlay")) {
        /* The folder has `lower`, `upper` and `work`, and gets the overlay at `merged`. */
        char options[4096], at[4096], *in = getenv("OVERLAY");
        snprintf(options, sizeof options, "lowerdir=%s/lower,upperdir=%s/upper,workdir=%s/work,userxattr", in, in, in);
        snprintf(at, sizeof at, "%s/merged", in);
        own_namespaces();
        must(mount("overlay", at, "overlay", 0, options), "mount");
    } else {
        must(attempt(mode, argv[argc - 1]), mode);
        return 0;
    }
    must(execvp(argv[2], argv + 2), argv[2]);
}
