package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"smd/internal/config"
	"smd/internal/text/textfile"
)

// login keeps one connection's token, in place of etcd's client. That one sends the
// expired token along with the next login, which etcd 3.4 refuses for good. It also logs
// in for each stream, and so for each renewal, at the cost of a bcrypt in etcd.
type login struct {
	auth config.EtcdAuth
	// token is nil until the next login. It is empty if etcd asks for none.
	token atomic.Pointer[string]
	// turn is held while a call waits for its login, so that the calls behind it share that.
	turn chan struct{}
	// refused is the last login, if etcd refused its password.
	refused atomic.Pointer[refusal]
}

// refusalPause spaces the tries of a wrong password. Each costs etcd a bcrypt, and the calls that queue for one would only time out.
const refusalPause = time.Second

// loginTimeout ends a login that etcd has lost. Others are tried meanwhile.
const loginTimeout = 10 * time.Second

type refusal struct {
	password string
	at       time.Time
	err      error
}

func newLogin(auth config.EtcdAuth) *login {
	return &login{auth: auth, turn: make(chan struct{}, 1)}
}

func (l *login) password() (string, error) {
	password, err := textfile.ReadSecret(l.auth.PasswordFile)
	if err != nil {
		return "", fmt.Errorf("etcd's password_file: %w", err)
	}
	if password == "" {
		return "", fmt.Errorf("etcd's password_file %s is empty", l.auth.PasswordFile)
	}
	return password, nil
}

// current returns the token, and logs in if there is none.
func (l *login) current(ctx context.Context, conn *grpc.ClientConn) (*string, error) {
	token, err := l.logIn(ctx, conn)
	if r := l.refused.Load(); r != nil && err != nil && ctx.Err() != nil {
		return nil, r.err // a slow try of the same password must not hide the cause
	}
	return token, err
}

func (l *login) logIn(ctx context.Context, conn *grpc.ClientConn) (*string, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if token := l.token.Load(); token != nil {
		return token, nil
	}
	password, err := l.password()
	if err != nil {
		return nil, err
	}
	last := l.refused.Load()
	if last != nil && last.password == password && time.Since(last.at) < refusalPause {
		return nil, last.err
	}
	// etcd does its bcrypt even if the caller gives up, so the token is kept for the next call.
	var token *string
	done := make(chan struct{})
	go func() {
		defer close(done)
		token, err = l.authenticate(context.WithoutCancel(ctx), conn, password)
	}()
	select {
	case <-done:
		return token, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *login) authenticate(ctx context.Context, conn *grpc.ClientConn, password string) (*string, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	resp, err := etcdserverpb.NewAuthClient(conn).Authenticate(ctx, &etcdserverpb.AuthenticateRequest{Name: l.auth.User, Password: password})
	switch {
	case errors.Is(rpctypes.Error(err), rpctypes.ErrAuthFailed):
		err = fmt.Errorf("authentication failed for user %s with the password in %s", l.auth.User, l.auth.PasswordFile)
		l.refused.Store(&refusal{password, time.Now(), err})
	case ctx.Err() == nil:
		l.refused.Store(nil)
	}
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return nil, err
	}
	token := new(resp.GetToken())
	l.token.Store(token)
	return token, nil
}

// dropIfRefused forgets a token that etcd no longer takes, and reports whether that is what an error says.
func (l *login) dropIfRefused(token *string, err error) bool {
	err = rpctypes.Error(err)
	refused := errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
	if refused {
		l.token.CompareAndSwap(token, nil)
	}
	return refused
}

func withToken(ctx context.Context, token string) context.Context {
	if token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
}

// unary makes a call once more after a fresh login. etcd has not acted on one whose token it refused.
func (l *login) unary(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if _, loggingIn := req.(*etcdserverpb.AuthenticateRequest); loggingIn {
		return invoke(ctx, method, req, reply, conn, opts...)
	}
	for repeated := false; ; repeated = true {
		token, err := l.current(ctx, conn)
		if err != nil {
			return err
		}
		err = invoke(withToken(ctx, *token), method, req, reply, conn, opts...)
		if !l.dropIfRefused(token, err) || repeated {
			return err
		}
	}
}

// stream leaves it to the caller to open a refused stream again. A refused watch is
// no error of its stream, but the store reads every key before it watches again.
func (l *login) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	token, err := l.current(ctx, conn)
	if err != nil {
		return nil, err
	}
	stream, err := open(withToken(ctx, *token), desc, conn, method, opts...)
	if err != nil {
		return nil, err
	}
	return tokenStream{ClientStream: stream, login: l, token: token}, nil
}

type tokenStream struct {
	grpc.ClientStream
	login *login
	token *string
}

// RecvMsg is where a stream learns that its token was refused.
func (s tokenStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	s.login.dropIfRefused(s.token, err)
	return err
}
