# Rack's parsing and method override, under Rails' router and wrapped parameters.
require "action_controller"
require "rack/handler/webrick"

class PaymentsController < ActionController::API
  wrap_parameters format: [:json]

  def create
    all = plain(params.to_unsafe_h)
    render json: {method: request.request_method, query: [all], form: [all], json: [all, all["payment"]]}
  end

  private

  def plain(value)
    case value
    when Hash then value.to_h { |key, item| [key.scrub, plain(item)] }
    when Array then value.map { |item| plain(item) }
    when String then value.scrub
    when ActionDispatch::Http::UploadedFile then {filename: value.original_filename, type: value.content_type}
    else value
    end
  end
end

routes = ActionDispatch::Routing::RouteSet.new
routes.draw { match "/pay", to: "payments#create", via: :all }
quiet = {Logger: WEBrick::Log.new(File::NULL), AccessLog: []}
Rack::Handler::WEBrick.run(Rack::MethodOverride.new(routes), Host: "127.0.0.1", Port: 0, **quiet) do |server|
  warn "http://127.0.0.1:#{server.config[:Port]}"
end
