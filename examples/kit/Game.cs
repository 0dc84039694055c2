// The game of game.c, on plain UDP: `Game.exe server`, or `Game.exe player HOST NUMBER`.

using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Net;
using System.Net.Sockets;

static class Game
{
    const int Port = 7777;
    const double Period = 1.0 / 60;
    static readonly bool IsTraced = Environment.GetEnvironmentVariable("TRACE") != null;

    static double Now() { return (double)Stopwatch.GetTimestamp() / Stopwatch.Frequency; }

    static bool Wait(UdpClient socket, double deadline)
    {
        for (double left; (left = deadline - Now()) > 0;)
            if (socket.Client.Poll((int)(1e6 * left) + 1000, SelectMode.SelectRead)) return true;
        return false;
    }

    static void Trace(string what, int player, int tick, double time)
    {
        if (IsTraced) Console.WriteLine(FormattableString.Invariant($"{what} {player} {tick} {time:F6}"));
    }

    static void Serve()
    {
        var socket = new UdpClient(Port);
        var latest = new Dictionary<IPEndPoint, byte[]>();
        for (double due = Now();; due += Period)
        {
            while (Wait(socket, due))
            {
                IPEndPoint address = null;
                byte[] input = socket.Receive(ref address);
                Paddlebench.Stage(BitConverter.ToInt32(input, 0), BitConverter.ToInt32(input, 4), "server");
                latest[address] = input;
            }
            byte[] snapshot = latest.Values.SelectMany(input => input).ToArray();
            foreach (var address in latest.Keys) socket.Send(snapshot, snapshot.Length, address);
        }
    }

    static void Play(string server, int me)
    {
        var socket = new UdpClient(server, Port);
        Paddlebench.Ready();
        double due = Now();
        for (int ownTick = 0;; ownTick++)
        {
            byte[] input = BitConverter.GetBytes(me).Concat(BitConverter.GetBytes(ownTick)).ToArray();
            double time = Now();
            Paddlebench.Send(me, ownTick);
            socket.Send(input, input.Length);
            Trace("sent", me, ownTick, time);
            for (due += Period; Wait(socket, due);)
            {
                IPEndPoint address = null;
                byte[] snapshot = socket.Receive(ref address);
                for (int at = 0; at < snapshot.Length; at += 8)
                {
                    int player = BitConverter.ToInt32(snapshot, at), tick = BitConverter.ToInt32(snapshot, at + 4);
                    time = Now();
                    if (player == me) Paddlebench.Confirm(me, tick, latest: true);
                    else Paddlebench.Deliver(player, tick, latest: true);
                    Trace("saw", player, tick, time);
                }
            }
        }
    }

    static void Main(string[] words)
    {
        if (words[0] == "server") Serve();
        else Play(words[1], int.Parse(words[2]));
    }
}
