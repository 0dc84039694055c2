// Reports a game's messages to paddlebench. For .NET, Mono, Unity and Godot.
//
// Outside paddlebench every call returns at once, so it can stay in a shipped game. No call blocks,
// and any thread may make one. A message is named by two numbers of the game's own: its sender, such
// as a player's number, and an id, such as that player's tick.

using System;
using System.Globalization;
using System.Runtime.InteropServices;
using System.Text;

public static class Paddlebench
{
    /// <summary>Call it once connected.</summary>
    public static void Ready()
    {
        if (Pipe >= 0) Write("{\"ready\":true", Now());
    }

    /// <summary>Call it just before a message goes out.</summary>
    /// <param name="to">A host or a role. By default it is for all other players.</param>
    /// <param name="late">How many seconds ago it was due, so that a slow frame counts too.</param>
    public static void Send(long sender, long id, string to = "", double late = 0)
    {
        if (Pipe < 0) return;
        long now = Now();
        string due = late > 0 ? ",\"due_ns\":" + Text(now - (long)(late * 1e9)) : "";
        Write(Message("send", sender, id) + due + (string.IsNullOrEmpty(to) ? "" : ",\"to\":" + Quote(to)), now);
    }

    /// <summary>Call it where a message takes effect. The latest state supersedes all earlier.</summary>
    public static void Deliver(long sender, long id, bool latest = false) { End("deliver", sender, id, latest); }

    /// <summary>Call it at the sender when the answer is back. The latest answer covers all earlier.</summary>
    public static void Confirm(long sender, long id, bool latest = false) { End("confirm", sender, id, latest); }

    /// <summary>Call it anywhere on a message's way, to split its latency there.</summary>
    public static void Stage(long sender, long id, string name)
    {
        if (Pipe < 0) return;
        long now = Now();
        Write(Message("reach", sender, id) + ",\"stage\":" + Quote(name), now);
    }

    /// <summary>Reports any other number.</summary>
    public static void Metric(string name, double value)
    {
        if (Pipe < 0) return;
        Write("{\"metric\":" + Quote(name) + ",\"value\":" + value.ToString("R", CultureInfo.InvariantCulture), Now());
    }

    // Streams may block or buffer, and Stopwatch need not count from the same zero. The C library is
    // looked for only inside paddlebench, whose hosts are 64-bit Linux.
    const int ReadWrite = 2, NonBlocking = 0x800, CloseOnExec = 0x80000, Monotonic = 1;
    struct Timespec { public long Seconds, Nanoseconds; }
    [DllImport("libc")] static extern int open(byte[] path, int flags);
    [DllImport("libc")] static extern IntPtr write(int pipe, byte[] bytes, IntPtr count);
    [DllImport("libc")] static extern int clock_gettime(int clock, out Timespec now);

    static readonly int Pipe = Open();

    static int Open()
    {
        var path = Environment.GetEnvironmentVariable("PADDLEBENCH_REPORT");
        // A pipe that is open for reading too never raises SIGPIPE.
        return path == null ? -1 : open(Encoding.UTF8.GetBytes(path + "\0"), ReadWrite | NonBlocking | CloseOnExec);
    }

    static long Now()
    {
        Timespec now;
        clock_gettime(Monotonic, out now);
        return now.Seconds * 1000000000 + now.Nanoseconds;
    }

    static void End(string kind, long sender, long id, bool latest)
    {
        if (Pipe < 0) return;
        long now = Now();
        Write(Message(kind, sender, id) + (latest ? ",\"supersedes\":true" : ""), now);
    }

    static string Message(string kind, long sender, long id)
    {
        return "{\"" + kind + "\":" + Text(id) + ",\"sender\":" + Text(sender);
    }

    static string Text(long number) { return number.ToString(CultureInfo.InvariantCulture); }

    static string Quote(string text)
    {
        return "\"" + (text ?? "").Replace("\\", "\\\\").Replace("\"", "\\\"").Replace("\n", "\\n") + "\"";
    }

    // One short write is never mixed with another. If the pipe is full, paddlebench notices by itself.
    static void Write(string start, long now)
    {
        byte[] line = Encoding.UTF8.GetBytes(start + ",\"time_ns\":" + Text(now) + "}\n");
        write(Pipe, line, (IntPtr)line.Length);
    }
}
